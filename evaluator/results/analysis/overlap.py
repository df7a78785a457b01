"""Which tasks share items, and so are not independent evidence about a model."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from evaluator.data.settings import FileData, HubData
from evaluator.results.measure import Measure
from evaluator.runs.task import CompiledTask


def related(tasks: Sequence[CompiledTask]) -> list[list[int]]:
    """The tasks' numbers, in groups between which no item is shared."""
    group = list(range(len(tasks)))
    for i, j in combinations(range(len(tasks)), 2):
        if group[i] != group[j] and _share_items(tasks[i], tasks[j]):
            group = [group[i] if each == group[j] else each for each in group]
    return [[n for n, own in enumerate(group) if own == each] for each in sorted(set(group))]


def _share_items(a: CompiledTask, b: CompiledTask) -> bool:
    # Two files may both number their rows from 1, so ids from a column prove nothing alone.
    sources = [task.settings.data for task in (a, b)]
    named = all(isinstance(source, FileData | HubData) for source in sources)
    if a.items.name != b.items.name and a.settings.id and named and sources[0] != sources[1]:
        return False
    return bool(np.isin(a.items.ids, b.items.ids, assume_unique=True, kind="sort").any())


def joint_clusters(measures: Sequence[Measure]) -> list[NDArray[np.intp]]:
    """The cluster of each of the measures' values. Clusters that share an item become one."""
    clusters = [each.row_clusters.astype(np.intp) for each in measures]
    if len(measures) > 1:
        clusters = _joined([each.task for each in measures])
    both = zip(measures, clusters, strict=True)
    return [codes[each.starts] if each.whole else codes for each, codes in both]


def _joined(tasks: Sequence[CompiledTask]) -> list[NDArray[np.intp]]:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    # A graph in which each item is tied to the label of its cluster in each task.
    ids = np.concatenate([task.items.ids[task.positions] for task in tasks])
    labels = np.concatenate([task.items.clusters[task.positions] for task in tasks])
    items = np.unique(ids, return_inverse=True)[1]
    clusters = np.unique(labels, return_inverse=True)[1] + items.max() + 1
    nodes = int(clusters.max()) + 1
    graph = coo_array((np.ones(len(items)), (items, clusters)), shape=(nodes, nodes))
    components = connected_components(graph, directed=False)[1][items].astype(np.intp)
    return np.split(components, np.cumsum([len(task.positions) for task in tasks])[:-1])
