"""Nearest-neighbour regions on the six benchmark sets (thesis 6.1)."""

import json
from pathlib import Path
from statistics import mean

from common import Failure, call, error, markdown, read_pairs, results, scratch, settings

SETS = ("g241c", "g241d", "digit1", "usps", "coil", "bci")
QUOTED = {
    10: {
        "SVM, quoted": (47.32, 46.66, 30.60, 20.03, 68.36, 49.00),
        "TSVM, quoted": (24.71, 50.08, 17.88, 25.20, 67.50, 49.15),
        "thesis": (41.25, 45.89, 12.49, 17.96, 63.65, 50.21),
    },
    100: {
        "SVM, quoted": (23.11, 24.64, 5.53, 9.75, 22.93, 34.31),
        "TSVM, quoted": (18.46, 22.42, 6.15, 9.77, 25.80, 33.25),
        "thesis": (20.31, 32.82, 2.44, 5.10, 11.46, 47.47),
    },
}
# Points in a region, with its centre. The thesis tries 40 sizes from 2 to 400.
SIZES = (3, 5, 10, 30, 100, 400)
RULES = ("largest", "shares")
# How many of the 12 splits choose the size and the rule, by the number of labels. The thesis uses all.
CHOOSING_SPLITS = {10: 12, 100: 2}


def by_the_thesis(binary: Path, folder: Path, splits: dict[int, list[Path]]) -> dict[int, tuple[float, str]]:
    """For each number of labels, the mean error with the size and rule that ten-fold validation chose, and those."""
    truth = dict(read_pairs(folder / "truth.tsv"))
    with scratch() as work:

        def solve(size: int, rule: str, labels: Path, folds: int) -> list[object]:
            keys = {"decision.rule": rule, "validation.folds": folds, "validation.least_labels": 0}
            return ["solve", "--store", work / str(size), "--labels", labels, *settings(keys)]

        def held_back_error(size: int, rule: str, labels: Path) -> float:
            call(binary, *solve(size, rule, labels, 10), "--summary", work / "summary.json")
            return float(json.loads((work / "summary.json").read_text())["held_back_error"])

        for size in SIZES:
            options = settings({"vectors.neighbours": size - 1, "solver.relative_tolerance": 1e-3})
            vectors = ("--vectors", folder / "vectors.npy")
            call(binary, "build", *vectors, "--store", work / str(size), "--config", "plain", *options)
        outcomes = {}
        for count, files in splits.items():
            choosing = files[: CHOOSING_SPLITS[count]]
            tried = {(s, r): mean(held_back_error(s, r, file) for file in choosing) for s in SIZES for r in RULES}
            size, rule = min(tried, key=tried.__getitem__)
            errors = (
                error(results(binary, *solve(size, rule, file, 0)), truth, dict(read_pairs(file))) for file in files
            )
            outcomes[count] = (mean(errors), f"{size}, {rule}")
        return outcomes


def by_default(binary: Path, folder: Path, files: list[Path]) -> float:
    truth, inputs = dict(read_pairs(folder / "truth.tsv")), ("--vectors", folder / "vectors.npy")
    return mean(
        error(results(binary, "run", *inputs, "--labels", file), truth, dict(read_pairs(file))) for file in files
    )


def run(binary: Path, data: Path, out: Path) -> str:
    splits = {name: {n: [data / name / f"labels/{n}-{k}.tsv" for k in range(1, 13)] for n in QUOTED} for name in SETS}
    if missing := [name for name in SETS if not (data / name).is_dir()]:
        raise Failure(f"{data} has no folder {', '.join(missing)}")
    ours = [by_the_thesis(binary, data / name, splits[name]) for name in SETS]
    text = ""
    for number, count in (("6.2", 10), ("6.3", 100)):
        errors = {name: list(row) for name, row in QUOTED[count].items()}
        errors["ours, by its method"] = [outcome[count][0] for outcome in ours]
        errors["our default"] = [by_default(binary, data / name, splits[name][count]) for name in SETS]
        rows: list[list[object]] = [[name, *row, mean(row)] for name, row in errors.items()]
        rows.append(["size and rule chosen", *(outcome[count][1] for outcome in ours), ""])
        text += f"## Table {number}: percent wrong with {count} labels\n\n{markdown(['', *SETS, 'mean'], rows)}\n"
    return text
