"""Gives a solved store random labels one at a time, and compares its results with those of a full solve.

No constant of these updates was chosen on the sets here. `walmart` showed that the biases must follow the labels.
"""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

from common import labels, public
from common.measure import Bench
from common.tables import Row, table

ORDER = 16
# Each set, and how many labels its store starts with.
SETS = {
    "newsgroups": 100,
    "learn/sms": 400,
    "learn/swecore": 120,
    "learn/wcxb-html": 140,
    "learn/cora-authors": 140,
    "learn/walmart": 220,
    "coil": 100,
}
TRIALS = 6
# The most that needs no full solve, where the results are furthest from one.
GROWTH = 0.05


@dataclass
class Trial:
    # For each label, its time as a share of the first solve's, and whether it did without a full solve.
    times: list[float]
    are_local: list[bool]
    # At first, after the labels, and after a full solve.
    errors: list[float]
    agreement: float


def inputs_of(source: Path) -> Iterator[object]:
    for path in sorted(source.iterdir()):
        kind = path.name.split(".")[0]
        if kind in ("features", "memberships", "vectors"):
            yield f"--{kind}"
        if kind not in ("labels", "truth"):
            yield path


def trial(bench: Bench, source: Path, given: Path, seed: int, folder: Path) -> Trial:
    store, results = folder / "store", [folder / f"{name}.tsv" for name in ("first", "added", "full")]
    bench.inforeg("build", *inputs_of(source), "--store", store)
    first = bench.inforeg("solve", "--store", store, "--labels", given)
    bench.export(store, results[0])
    truth = public.truth_of(source)
    known = {point.decode() for point in labels.ids(given)}
    new = random.Random(seed).sample(sorted(truth.keys() - known), int(GROWTH * len(known)))
    costs = []
    for point in new:
        one = public.write_pairs(folder / "one.tsv", "id\tlabel", [(point, truth[point])])
        costs.append(bench.inforeg("update", "--store", store, "--add-labels", one))
    bench.export(store, results[1])
    bench.inforeg("solve", "--store", store, "-o", results[2])
    skipped = public.write_pairs(folder / "all.tsv", "id\tlabel", [(point, "") for point in [*known, *new]])
    return Trial(
        [cost.seconds / first.seconds for cost in costs],
        [cost.summary["scope"] == "local" for cost in costs],
        [labels.error(path, source / "truth.tsv", skipped) for path in results],
        labels.compare(results[1], results[2]).agreement,
    )


def row_of(name: str, count: int, trials: list[Trial]) -> Row:
    local = [time for one in trials for time, is_local in zip(one.times, one.are_local, strict=True) if is_local]
    return [
        f"{name}, {count} labels",
        f"{len(local)} of {sum(len(one.times) for one in trials)}",
        f"{mean(local):.2f}" if local else "",
        *(f"{mean(one.errors[stage] for one in trials):.1%}" for stage in range(3)),
        f"{mean(one.agreement for one in trials):.1%}",
    ]


def run(binary: Path, scratch: Path, scale: float, data: Path) -> str:
    bench, rows = Bench(binary, scratch, scale), []
    for name, count in SETS.items():
        source, trials = data / name, []
        for seed in range(TRIALS):
            with bench.folder() as folder:
                trials.append(trial(bench, source, source / "labels" / f"{count}-{1 + seed % 2}.tsv", seed, folder))
        rows.append(row_of(source.name, count, trials))
    header = ["Set", "Local", "Their time ÷ a solve's", "Wrong at first", "Then", "After a full solve", "Labels alike"]
    return table(header, rows)
