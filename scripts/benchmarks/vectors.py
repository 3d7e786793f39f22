#!/usr/bin/env python3
"""Times a million vectors of 64 dimensions to nearest-neighbour regions, beside Faiss.

Needs numpy, pandas and faiss-cpu. Both programs read the same .npy file and use all cores. Every step is a process
of its own, so that each peak of memory is that step's alone.
"""

import argparse
import importlib
import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

POINTS = 1_000_000
DIMENSIONS = 64
NEIGHBOURS = 10
# Recall is measured on this many points, and the peer is tuned on as many others.
SAMPLE = 1000
# The default of vectors.recall.
WANTED_RECALL = 0.95

# A process starts with its parent's peak of memory, so a small one stands between.
STOPWATCH = """
import json, os, sys, time
start = time.perf_counter()
_, status, used = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(json.dumps([time.perf_counter() - start, used.ru_utime + used.ru_stime, peak]))
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    peak_bytes: int


def output_of(*command: object) -> str:
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True).stdout


def timed(*command: object) -> Cost:
    return Cost(*json.loads(output_of(sys.executable, "-S", "-c", STOPWATCH, *command).splitlines()[-1]))


def generate(binary: Path, folder: Path, points: int) -> NDArray[np.float32]:
    command = [binary, "generate", "vectors", "--stdout", "--points", points, "--dimensions", DIMENSIONS]
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE) as generator:
        table = importlib.import_module("pandas").read_csv(
            generator.stdout, sep="\t", usecols=range(1, DIMENSIONS + 1), dtype=np.float32
        )
    if generator.returncode != 0:
        raise subprocess.CalledProcessError(generator.returncode, "inforeg generate")
    vectors = np.ascontiguousarray(table.to_numpy(), dtype=np.float32)
    np.save(folder / "vectors.npy", vectors)
    return vectors


def true_neighbours(vectors: NDArray[np.float32], rows: NDArray[np.int64]) -> list[set[int]]:
    squares = np.einsum("ij,ij->i", vectors, vectors)
    nearest = []
    for some in np.array_split(rows, max(1, len(rows) // 50)):
        for row, products in zip(some, vectors[some] @ vectors.T, strict=True):
            distances = squares - 2 * products
            distances[row] = np.inf
            nearest.append(set(np.argpartition(distances, NEIGHBOURS)[:NEIGHBOURS].tolist()))
    return nearest


def recall(found: list[list[int]], truth: list[set[int]]) -> float:
    return sum(len(true.intersection(row)) for row, true in zip(found, truth, strict=True)) / (len(truth) * NEIGHBOURS)


def with_inforeg(binary: Path, folder: Path, rows: NDArray[np.int64]) -> tuple[Cost, list[list[int]]]:
    store, size = folder / "store", f"vectors.neighbours={NEIGHBOURS}"
    cost = timed(binary, "build", "--quiet", "--vectors", folder / "vectors.npy", "--store", store, "--set", size)
    found: dict[int, list[int]] = {int(row): [] for row in rows}
    for line in output_of(binary, "neighbours", "--store", store, *rows).splitlines()[1:]:
        point, neighbour, *_ = line.split("\t")
        found[int(point)].append(int(neighbour))
    return cost, list(found.values())


def search_with_faiss(folder: Path) -> None:
    """Looks in the fewest cells that give the tuning sample the wanted recall, whose truth it is given for free."""
    faiss = importlib.import_module("faiss")
    vectors = np.load(folder / "vectors.npy")
    rows, nearest = json.loads((folder / "tuning.json").read_text())
    cells, truth = int(2 * len(vectors) ** 0.5), [set(row) for row in nearest]
    index = faiss.index_factory(DIMENSIONS, f"IVF{cells},Flat")
    index.cp.max_points_per_centroid, index.cp.min_points_per_centroid = 64, 1
    index.train(vectors)
    index.add(vectors)
    while index.nprobe < cells and recall(index.search(vectors[rows], NEIGHBOURS + 1)[1].tolist(), truth) < WANTED_RECALL:
        index.nprobe += 1 + index.nprobe // 16
    # Queries in the order of their cells find most of their vectors in the cache.
    lists = (faiss.rev_swig_ptr(index.invlists.get_ids(cell), index.invlists.list_size(cell)) for cell in range(cells))
    found = np.empty((len(vectors), NEIGHBOURS + 1), dtype=np.int32)
    for some in np.array_split(np.concatenate([ids for ids in lists if len(ids)]), 20):
        found[some] = index.search(vectors[some], NEIGHBOURS + 1)[1]
    np.save(folder / "faiss.npy", found)


def with_faiss(folder: Path, rows: NDArray[np.int64]) -> tuple[Cost, list[list[int]]]:
    cost = timed(sys.executable, __file__, "--peer", folder)
    return cost, np.load(folder / "faiss.npy")[rows].tolist()


def run(binary: Path, scratch: Path, scale: float) -> str:
    """Returns a Markdown table."""
    points = max(int(POINTS * scale), 2 * SAMPLE)
    with tempfile.TemporaryDirectory(dir=scratch) as name:
        folder = Path(name)
        vectors = generate(binary, folder, points)
        rows, tuning = np.split(np.random.default_rng(1).choice(points, 2 * SAMPLE, replace=False), 2)
        truth, tuning_truth = true_neighbours(vectors, rows), true_neighbours(vectors, tuning)
        (folder / "tuning.json").write_text(json.dumps([tuning.tolist(), [sorted(row) for row in tuning_truth]]))
        del vectors
        results = {
            "inforeg, to regions in a store": with_inforeg(binary, folder, rows),
            "Faiss IVF-Flat, to neighbours only": with_faiss(folder, rows),
        }
    lines = [
        f"| {points:,} vectors of {DIMENSIONS} dimensions | Seconds | CPU seconds | Peak memory | Recall of {NEIGHBOURS} |",
        "|---|---:|---:|---:|---:|",
    ]
    for program, (cost, found) in results.items():
        times = f"{cost.seconds:.1f} | {cost.cpu_seconds:.1f}"
        lines.append(f"| {program} | {times} | {cost.peak_bytes / 2**20:.0f} MiB | {recall(found, truth):.3f} |")
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=Path("target/release/inforeg"))
    parser.add_argument("--scratch", type=Path, default=Path(tempfile.gettempdir()), help="a folder with 2 GB free")
    parser.add_argument("--scale", type=float, default=1.0, help="the number of vectors, in millions")
    parser.add_argument("--peer", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.peer:
        search_with_faiss(arguments.peer)
    else:
        print(run(arguments.binary.resolve(), arguments.scratch, arguments.scale), end="")


if __name__ == "__main__":
    main()
