"""Points of no given class: how well the novelty finds them, and the error with a background class."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from statistics import mean

from common import Results, error, markdown, scratch
from draws import DataSet, Labels, draw

DRAWS = 3
Trial = tuple[Labels, Labels]


def area_under_curve(found: Results, truth: Labels, given: Labels) -> float:
    """The chance that a point of no given class has a higher novelty than one of a given class. A tie counts half."""
    asked = (point for point in truth if point in found and point not in given)
    pairs = sorted((float(found[point]["novelty"]), truth[point] == "other") for point in asked)
    wins, known = 0.0, 0
    for _, same in groupby(pairs, key=lambda pair: pair[0]):
        others = [is_other for _, is_other in same]
        wins += sum(others) * (known + others.count(False) / 2)
        known += others.count(False)
    return wins / (known * (len(pairs) - known))


def measure(points: DataSet, trials: list[Trial], *options: str) -> list[object]:
    runs = [(points.solve(given, "--novelty", *options), truth, given) for truth, given in trials]
    return [mean(error(*run) for run in runs), f"{mean(area_under_curve(*run) for run in runs):.2f}"]


def tasks(binary: Path, data: Path, folder: Path) -> Iterator[tuple[str, DataSet, list[Trial], bool]]:
    """Each with whether it has words."""
    mixed = DataSet(binary, data, folder, "mixed webkb")
    truth = mixed.with_other_pages()
    yield "Mixed WebKB, 40 labels", mixed, [(truth, given) for given in mixed.own_draws(40)], True
    for name, classes, count in (("newsgroups", 5, 50), ("cora", 4, 80)):
        points = DataSet(binary, data, folder, name)
        truths = [points.with_few_classes(classes, 100 + seed) for seed in range(DRAWS)]
        trials = [(truth, draw(truth, count, seed, without=["other"])) for seed, truth in enumerate(truths)]
        yield f"{name.title()}, {count} labels of {classes} classes", points, trials, name != "cora"


def run(binary: Path, data: Path, out: Path) -> str:
    rows = []
    with scratch() as folder:
        for name, points, trials, has_words in tasks(binary, data, folder):
            share = 100 * mean(list(truth.values()).count("other") / len(truth) for truth, _ in trials)
            without = measure(points, trials)
            background = measure(points, trials, "--background=other") if has_words else ["", ""]
            rows.append([name, share, *without, *background])
    header = ["Task", "Of no class (%)", "Error (%)", "Area", "Error with background (%)", "Area with background"]
    return "## Points of no given class\n\n" + markdown(header, rows)
