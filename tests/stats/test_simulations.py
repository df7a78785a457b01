"""A seeded part of the simulations under bench/, held to the same bounds."""

import json
from functools import partial

import numpy as np
import pytest

from bench import coverage, harness, stopping


def results(benchmark, tmp_path, *arguments):
    path = tmp_path / "results.json"
    assert benchmark.main([*arguments, "--json", str(path)]) == 0
    return json.loads(path.read_text())["results"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("study", "scale"),
    [
        ("binary, independent", 1),
        ("binary, unequal", 0.12),
        ("difference, pairs", 0.16),
        ("PPI++, independent", 0.24),
        ("bounded, unequal", 0.24),
        ("unbounded, 20", 0.1),
        ("means, difference", 0.1),
        ("means, ranks", 0.1),
    ],
)
def test_intervals_keep_their_level_where_the_normal_one_does_not(study, scale, tmp_path):
    (row,) = results(coverage, tmp_path, "--only", study, "--scale", str(scale))
    assert row["met"]
    assert row["baseline's worst"] < row["worst"]


@pytest.mark.slow
def test_the_permutation_test_keeps_its_level_on_unequal_clusters(tmp_path):
    (row,) = results(coverage, tmp_path, "--only", "test, unequal", "--scale", "0.16")
    assert row["baseline's worst"] < 0.9 < row["worst"]


def test_an_interval_that_falls_short_fails_its_cell():
    cell = coverage.Cell("too few", partial(coverage.log_normal, items=3), runs=150, bound=0.99)
    assert not coverage.measure(cell, cell.runs, 1, np.random.default_rng(0))[1]


@pytest.mark.slow
@pytest.mark.parametrize("clusters", ["none", "size decides"])
def test_slow_losses_fool_repeated_z_tests_but_not_the_sequence(clusters):
    scenario, random = stopping.Scenario(2000, 0, clusters, True), np.random.default_rng(0)
    ours, baseline, _, _ = np.mean([stopping.trial(scenario, random) for _ in range(100)], axis=0)
    assert ours <= 0.05 < 0.5 < baseline


@pytest.mark.slow
def test_a_gap_of_five_points_saves_most_calls(tmp_path):
    (row,) = [row for row in results(stopping, tmp_path, "--tiny") if row["gap"]]
    assert row["calls saved %"]["median"] >= 85


def test_contenders_take_turns_to_lead():
    clock = iter(range(6))
    turns = harness.interleave({"a": clock.__next__, "b": clock.__next__}, repeats=3)
    assert turns == {"a": [0, 3, 4], "b": [1, 2, 5]}
