"""One whole sweep of the reference graph, beside SciPy, python-graphblas, a plain loop and the memory's bandwidth."""

import json
import subprocess
import sys
from pathlib import Path
from statistics import median

from common import inputs, labels
from common.measure import PEERS, THREADS, Bench, output_of, started
from common.tables import Row, at_least, at_most, figure, figures, seconds, size

ORDER = 10
SWEEPS = 15
# For each number of classes, how many times as fast as the faster library a sweep should be.
TARGETS = {4: 5, 16: 8}
# The machine's speed drifts, so all take turns, and each figure is the median over the rounds.
ROUNDS = {4: 7, 16: 5}
ONE, TWO, LOOP = "inforeg, 1 worker", "inforeg, 2 workers", "a plain Rust loop"
VALUE_BYTES = 4


def write_labels(truth: Path, classes: int, path: Path, each: int = 5) -> Path:
    """A sweep's time does not depend on whether the labels are true, so one graph serves for any classes."""
    points = zip(range(each * classes), labels.rows(truth), strict=False)
    path.write_text("id\tlabel\n" + "".join(f"{row[0].decode()}\tclass{n % classes}\n" for n, row in points))
    return path


def traffic(memberships: int, regions: int, classes: int, sweep: float, bandwidth: float) -> list[Row]:
    row, id_bytes = classes * VALUE_BYTES, max(2, -(-(regions - 1).bit_length() // 8))
    amounts = {
        "every id, and each region's row read and written once": memberships * id_bytes + 2 * regions * row,
        "every id, and a row read and a row added to for each": memberships * (id_bytes + 3 * row),
    }
    return [
        figure(f"{classes} classes, bytes: {what}", f"{size(moved)}, {moved / sweep / bandwidth:.0%} of the bandwidth")
        for what, moved in amounts.items()
    ]


def compared(classes: int, rounds: list[dict[str, float]], memberships: int) -> list[Row]:
    rows = []
    for name in rounds[0]:
        time = median(times[name] for times in rounds)
        rows.append(figure(f"{classes} classes, {name}", f"{seconds(time)}, {time / memberships * 1e9:.2f} ns each"))
    leads = [min(times["SciPy"], times["python-graphblas"]) / times[TWO] for times in rounds]
    return [
        *rows,
        at_least(f"{classes} classes, the faster library ÷ 2 workers", median(leads), TARGETS[classes]),
        figure(f"{classes} classes, the same in the worst and the best round", f"{min(leads):.2f}, {max(leads):.2f}"),
        at_least(f"{classes} classes, the plain loop ÷ 1 worker", median(it[LOOP] / it[ONE] for it in rounds), 1),
        at_least(f"{classes} classes, 1 worker ÷ 2 workers", median(it[ONE] / it[TWO] for it in rounds), 1.6),
    ]


def validation(bench: Bench, store: Path, truth: Path, folder: Path) -> Row:
    given = write_labels(truth, 4, folder / "many.tsv", each=1000)
    without, held_back = (
        bench.sweeps(store, given, SWEEPS, f"--set=validation.folds={folds}")["seconds_per_sweep"] for folds in (0, 5)
    )
    return figure("4 classes and 4,000 labels, with validation ÷ without", f"{held_back / without:.2f}")


def run(binary: Path, scratch: Path, scale: float) -> str:
    bench = Bench(binary, scratch, scale)
    table, (store, _) = inputs.reference_table(bench), inputs.reference_store(bench)
    info = json.loads(output_of(binary, "info", "--json", "--store", store))
    memberships, regions = info["memberships"], info["regions"]
    bandwidth, loop = float(output_of(bench.compiled("bandwidth"), THREADS)), bench.compiled("plain_loop")
    rows = [
        at_most("Adjacency, bytes a membership for both views", info["adjacency_bytes"] / memberships, 6),
        figure(f"Memory bandwidth, {THREADS} threads reading", f"{size(bandwidth)}/s"),
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        bench.folder() as folder,
        started([sys.executable, PEERS / "products.py", table, folder, THREADS], **pipes) as peers,
    ):

        def one_round(classes: int) -> dict[str, float]:
            assert peers.stdin and peers.stdout
            print(classes, file=peers.stdin, flush=True)
            times: dict[str, float] = json.loads(peers.stdout.readline())
            given = write_labels(table.with_name("truth.tsv"), classes, folder / "labels.tsv")
            for name, workers in ((TWO, 2), (ONE, 1)):
                times[name] = bench.sweeps(store, given, SWEEPS, workers=workers)["seconds_per_sweep"]
            return times | {LOOP: float(output_of(loop, folder, classes))}

        for classes, count in ROUNDS.items():
            rounds = [one_round(classes) for _ in range(count)]
            rows += compared(classes, rounds, memberships)
            rows += traffic(memberships, regions, classes, median(times[TWO] for times in rounds), bandwidth)
        rows.append(validation(bench, store, table.with_name("truth.tsv"), folder))
    return figures(f"The median sweep of {memberships:,} memberships in {regions:,} regions", rows)
