"""Trains `logistic` on 10 million points under 256M, on one process and on two, beside the same gradient in NumPy."""

import json
import sys
from pathlib import Path

import numpy as np
from common.measure import PEERS, THREADS, Bench, output_of
from common.tables import at_least, at_most, cost, figure, figures, seconds, within
from numpy.typing import NDArray

DIMENSIONS = 32
CLASSES = 4
LABELS = 100
# How far each class's centre is from the origin, in standard deviations.
APART = 2.5
PROBES = 10_000
BLOCK = 100_000
MEGABYTES = 256


def write_clouds(path: Path, points: int, seed: int) -> None:
    """Point i is drawn from the Gaussian of class i mod CLASSES."""
    random = np.random.default_rng(seed)
    with path.open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (points, DIMENSIONS)}
        np.lib.format.write_array_header_1_0(file, header)
        for first in range(0, points, BLOCK):
            rows = np.arange(min(BLOCK, points - first))
            block = random.standard_normal((len(rows), DIMENSIONS), dtype=np.float32)
            block[rows, (first + rows) % CLASSES] += APART
            block.tofile(file)


def predict(bench: Bench, store: Path, probes: Path) -> NDArray[np.float64]:
    """The probabilities of new points, in the order of their rows."""
    text = output_of(bench.binary, "predict", "--store", store, "--vectors", probes, "--probabilities")
    rows = sorted((line.split("\t") for line in text.splitlines()[1:]), key=lambda row: row[0])
    return np.array([row[-CLASSES:] for row in rows], dtype=np.float64)


def write_probes(folder: Path) -> Path:
    """As a table, since the rows of a second .npy file would have the ids of stored points."""
    write_clouds(folder / "probes.npy", PROBES, seed=2)
    rows = (f"new{n:06}\t" + "\t".join(map(str, row)) for n, row in enumerate(np.load(folder / "probes.npy")))
    header = "id\t" + "\t".join(f"x{axis}" for axis in range(DIMENSIONS))
    (folder / "probes.tsv").write_text("\n".join([header, *rows, ""]))
    return folder / "probes.tsv"


def run(binary: Path, scratch: Path, scale: float) -> str:
    bench = Bench(binary, scratch, scale)
    points = bench.scaled(10_000_000)
    bench.require_disk(points * DIMENSIONS * 4 * 5)
    with bench.folder() as folder:
        vectors, labels, store = folder / "vectors.npy", folder / "labels.tsv", folder / "store"
        write_clouds(vectors, points, seed=1)
        labels.write_text("id\tlabel\n" + "".join(f"{n}\tc{n % CLASSES}\n" for n in range(LABELS)))
        probes, budget = write_probes(folder), ["--memory", f"{MEGABYTES}M"]
        built = bench.inforeg("build", "--vectors", vectors, "--store", store, "--config", "logistic", *budget)
        solve = ["solve", "--store", store, "--labels", labels]
        one = bench.inforeg(*solve, *budget)
        wanted = predict(bench, store, probes)
        two = bench.inforeg(*solve, *budget, "--processes", 2, workers=1)
        got = predict(bench, store, probes)
        chosen = one.summary["details"]
        roomy = bench.inforeg(*solve, "--lambda", chosen["lambda"], "--set", "validation.folds=0")
        peer = json.loads(output_of(sys.executable, PEERS / "gradient.py", vectors, CLASSES, THREADS))
    error = np.mean(wanted.argmax(axis=1) != np.arange(PROBES) % CLASSES)
    budgeted, unbudgeted = (solved.summary["seconds_per_sweep"] for solved in (one, roomy))
    rows = [
        cost("Build", built),
        cost(f"Choose λ, train in {chosen['passes']} passes, and label", one),
        cost("The same on two processes", two),
        within("Peak memory", max(each.peak_memory for each in (built, one, two)), MEGABYTES),
        at_most("Largest gap between the two models' probabilities", float(np.abs(got - wanted).max()), 1e-3, ".0e"),
        figure("Error on new points", f"{error:.1%}"),
        figure(f"A pass under {MEGABYTES}M", seconds(budgeted)),
        figure("A pass without a budget", seconds(unbudgeted)),
        figure("NumPy and SciPy, on the whole array in memory", seconds(peer["whole"])),
        figure(f"NumPy and SciPy, in memory, in cached blocks on {THREADS} threads", seconds(peer["blocked"])),
        at_least("The faster of those ÷ a pass without a budget", min(peer.values()) / unbudgeted, 1),
    ]
    return figures(f"{points:,} points, {DIMENSIONS} dimensions, {CLASSES} classes", rows)
