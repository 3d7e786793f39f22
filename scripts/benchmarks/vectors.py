#!/usr/bin/env python3
"""Times a million vectors of 64 dimensions to nearest-neighbour regions, beside Faiss.

Needs numpy, pandas and faiss-cpu. Both programs read the same .npy file and use two threads. Every step is a process
of its own, so that each peak of memory is that step's alone.
"""

import argparse
import importlib
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from common.measure import THREADS, Bench, Cost, output_of
from common.tables import seconds, size, table
from numpy.typing import NDArray

POINTS = 1_000_000
DIMENSIONS = 64
NEIGHBOURS = 10
# Recall is measured on this many points, and the peer is tuned on as many others.
SAMPLE = 1000
# The default of vectors.recall.
WANTED_RECALL = 0.95


def generate(binary: Path, folder: Path, points: int) -> NDArray[np.float32]:
    command = [binary, "generate", "vectors", "--stdout", "--points", points, "--dimensions", DIMENSIONS]
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE) as generator:
        frame = importlib.import_module("pandas").read_csv(
            generator.stdout, sep="\t", usecols=range(1, DIMENSIONS + 1), dtype=np.float32
        )
    if generator.returncode != 0:
        raise subprocess.CalledProcessError(generator.returncode, "inforeg generate")
    vectors = np.ascontiguousarray(frame.to_numpy(), dtype=np.float32)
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


def with_inforeg(bench: Bench, folder: Path, rows: NDArray[np.int64]) -> tuple[Cost, list[list[int]]]:
    store, setting = folder / "store", f"vectors.neighbours={NEIGHBOURS}"
    cost = bench.inforeg("build", "--vectors", folder / "vectors.npy", "--store", store, "--set", setting)
    found: dict[int, list[int]] = {int(row): [] for row in rows}
    for line in output_of(bench.binary, "neighbours", "--store", store, *rows).splitlines()[1:]:
        point, neighbour, *_ = line.split("\t")
        found[int(point)].append(int(neighbour))
    return cost, list(found.values())


def search_with_faiss(folder: Path) -> None:
    """Looks in the fewest cells that give the tuning sample the wanted recall, whose truth it is given for free."""
    faiss = importlib.import_module("faiss")
    faiss.omp_set_num_threads(THREADS)
    vectors = np.load(folder / "vectors.npy")
    rows, nearest = json.loads((folder / "tuning.json").read_text())
    cells, truth = int(2 * len(vectors) ** 0.5), [set(row) for row in nearest]
    index = faiss.index_factory(DIMENSIONS, f"IVF{cells},Flat")
    index.cp.max_points_per_centroid, index.cp.min_points_per_centroid = 64, 1
    index.train(vectors)
    index.add(vectors)
    while (
        index.nprobe < cells and recall(index.search(vectors[rows], NEIGHBOURS + 1)[1].tolist(), truth) < WANTED_RECALL
    ):
        index.nprobe += 1 + index.nprobe // 16
    # Queries in the order of their cells find most of their vectors in the cache.
    lists = (faiss.rev_swig_ptr(index.invlists.get_ids(cell), index.invlists.list_size(cell)) for cell in range(cells))
    found = np.empty((len(vectors), NEIGHBOURS + 1), dtype=np.int32)
    for some in np.array_split(np.concatenate([ids for ids in lists if len(ids)]), 20):
        found[some] = index.search(vectors[some], NEIGHBOURS + 1)[1]
    np.save(folder / "faiss.npy", found)


def with_faiss(bench: Bench, folder: Path, rows: NDArray[np.int64]) -> tuple[Cost, list[list[int]]]:
    cost = bench.timed(sys.executable, __file__, "--peer", folder)
    return cost, np.load(folder / "faiss.npy")[rows].tolist()


def run(binary: Path, scratch: Path, scale: float) -> str:
    """Returns a Markdown table."""
    bench = Bench(binary, scratch, scale)
    points = bench.scaled(POINTS, least=2 * SAMPLE)
    with bench.folder() as folder:
        vectors = generate(binary, folder, points)
        rows, tuning = np.split(np.random.default_rng(1).choice(points, 2 * SAMPLE, replace=False), 2)
        truth, tuning_truth = true_neighbours(vectors, rows), true_neighbours(vectors, tuning)
        (folder / "tuning.json").write_text(json.dumps([tuning.tolist(), [sorted(row) for row in tuning_truth]]))
        del vectors
        results = {
            "inforeg, to regions in a store": with_inforeg(bench, folder, rows),
            "Faiss IVF-Flat, to neighbours only": with_faiss(bench, folder, rows),
        }
    title = f"{points:,} vectors of {DIMENSIONS} dimensions"
    figures = (
        [
            program,
            seconds(cost.seconds),
            seconds(cost.cpu_seconds),
            size(cost.peak_memory),
            f"{recall(found, truth):.3f}",
        ]
        for program, (cost, found) in results.items()
    )
    return table([title, "Time", "CPU time", "Peak memory", f"Recall of {NEIGHBOURS} (target 0.9)"], figures)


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
