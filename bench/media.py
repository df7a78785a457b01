"""Peak memory of a run over many distinct images, from files and from a Parquet column."""

import json
import random
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from io import BytesIO
from itertools import islice
from pathlib import Path

from bench.harness import parser, positive, publish
from bench.job import Job, measure, provider, provider_stats, scratch

_SIDE = 258  # pixels: noise does not pack, so a PNG of it has 200 kB
_ROW_GROUP = 100  # as `datasets` writes images
_PROMPT = {"messages": [{"role": "user", "content": [{"image": "{{ image }}"}, "Which city?"]}]}


def _images(count: int) -> Iterator[bytes]:
    from PIL import Image

    for number in range(count):
        file, pixels = BytesIO(), random.Random(number).randbytes(3 * _SIDE**2)
        Image.frombytes("RGB", (_SIDE, _SIDE), pixels).save(file, "PNG", compress_level=0)
        yield file.getvalue()


def _as_files(folder: Path, count: int) -> Path:
    with (folder / "rows.jsonl").open("w") as rows:
        for number, image in enumerate(_images(count)):
            (folder / f"{number}.png").write_bytes(image)
            rows.write(json.dumps({"image": f"{number}.png", "answer": "Paris"}) + "\n")
    return folder / "rows.jsonl"


def _as_parquet(folder: Path, count: int) -> Path:
    import pyarrow
    from pyarrow import parquet

    rows = (
        {"image": {"bytes": each, "path": "a.png"}, "answer": "Paris"} for each in _images(count)
    )
    table = pyarrow.Table.from_pylist(list(islice(rows, _ROW_GROUP)))
    with parquet.ParquetWriter(folder / "rows.parquet", table.schema) as writer:
        while len(table):
            writer.write_table(table)
            table = pyarrow.Table.from_pylist(list(islice(rows, _ROW_GROUP)))
    return folder / "rows.parquet"


def _case(source: str, count: int) -> dict[str, object]:
    with scratch() as folder, provider("--latency", 1) as url:
        # In another process, since a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1) as other:
            data = other.submit(_SOURCES[source], folder, count).result()
        job, out = Job(folder, url, 1, concurrency=1024), folder / "out"
        command = job.ours(out, task={"data": str(data), "prompts": {"look": _PROMPT}})
        first, again = measure(command), measure(command)
        stored, calls = len(list((out / "media").iterdir())), provider_stats(url)["calls"]
    if not stored == calls == count:
        raise RuntimeError(f"{count} images gave {stored} stored files and {calls} calls")
    return {
        "source": source,
        "images": count,
        "peak MB": first.peak_mb,
        "CPU s": first.cpu_seconds,
        "run again, MB": again.peak_mb,
        "run again, CPU s": again.cpu_seconds,
    }


_SOURCES = {"files": _as_files, "Parquet": _as_parquet}


def main() -> None:
    arguments = parser("media", __doc__, repeats=1)
    arguments.add_argument("--images", type=positive, default=10_000, help="of 200 kB each")
    options = arguments.parse_args()
    count = 8 if options.tiny else options.images
    rows = [_case(source, count) for source in _SOURCES for _ in range(options.repeats)]
    publish(options, rows, notes=["Each reply takes 1 s, with up to 1,024 calls in flight."])


if __name__ == "__main__":
    main()
