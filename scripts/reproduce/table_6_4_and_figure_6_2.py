"""Web pages: naive Bayes, EM and information regularization (thesis 6.3)."""

from pathlib import Path
from statistics import mean

import matplotlib.pyplot as plt
import numpy as np
from common import call, markdown, scratch, settings
from webkb import Task

SIZES = (10, 20, 40, 80, 160, 320, 640, 1280)
# The thesis has 50.
DRAWS = 10
# The thesis says only "a very small count".
SMOOTHING = 0.1
ETAS = (0.0, 0.2, 0.4, 0.6, 0.8, 0.9, 0.95, 0.99, 1.0)
QUOTED = {
    "information regularization": (18.33, 16.29, 16.35, 16.34, 16.15, 15.67, 15.08, 13.84),
    "EM, body": (22.48, 19.94, 19.93, 19.86, 19.56, 19.13, 18.68, 17.41),
    "EM, anchor": (60.53, 60.58, 60.71, 60.63, 60.60, 59.61, 43.90, 43.62),
    "EM, body and anchor": (20.93, 20.03, 19.92, 19.69, 19.08, 18.13, 17.25, 15.48),
    "naive Bayes, body": (32.68, 25.38, 20.95, 18.14, 16.66, 15.35, 15.07, 14.52),
    "naive Bayes, anchor": (57.01, 57.49, 55.22, 53.06, 50.72, 48.63, 47.09, 45.44),
    "naive Bayes, body and anchor": (31.67, 24.36, 19.66, 17.07, 15.59, 14.18, 13.74, 12.84),
}


def commands(task: Task) -> dict[str, list[object]]:
    shared = ["run", "--tolerance", 1e-3, *settings({"validation.folds": 0, "parametric.word_smoothing": SMOOTHING})]
    # A link word's region holds each of its pages once.
    links = f"--features=anchor={task.work}/anchor-present.tsv"
    regularized = [*shared, *task.features("body"), links, "--config", "web-pages"]
    rows = {"information regularization": regularized}
    for families in (["body"], ["anchor"], ["body", "anchor"]):
        name, command = " and ".join(families), [*shared, *task.features(*families), "--config", "naive-bayes"]
        rows |= {f"EM, {name}": command, f"naive Bayes, {name}": [*command, "--max-iterations", 1]}
    return rows


def table(task: Task, crawl: Path) -> str:
    def row(*arguments: object) -> list[float]:
        return [mean(task.errors(size, DRAWS, *arguments)) for size in SIZES]

    rows: list[list[object]] = []
    for name, quoted in QUOTED.items():
        rows += [[f"{name}: thesis", *quoted], [f"{name}: ours", *row(*commands(task)[name])]]
    from_labels = row(*commands(task)["information regularization"], "--set=parametric.start=labels")
    rows.insert(2, ["the same, started from the labels alone", *from_labels])
    call(task.binary, "build", crawl, "--store", task.work / "store")
    rows.append(["our default, on the raw crawl", *row("solve", "--store", task.work / "store")])
    return (
        f"## Table 6.4: percent wrong on WebKB, the mean of {DRAWS} draws\n\n{markdown(['labels', *SIZES], rows)}\n"
        "All rows but the default use words that were picked with the true labels of all pages.\n"
    )


def figure(task: Task, out: Path) -> str:
    command = commands(task)
    errors = np.array(
        [task.errors(25, DRAWS, *command["information regularization"], f"--set=parametric.eta={eta}") for eta in ETAS]
    )
    means, deviations = errors.mean(axis=1), errors.std(axis=1, ddof=1)
    supervised = mean(task.errors(25, DRAWS, *command["naive Bayes, body and anchor"]))
    picture, axes = plt.subplots(figsize=(6, 4), layout="constrained")
    axes.plot(ETAS, means, "o-", label="information regularization")
    axes.fill_between(ETAS, means - deviations, means + deviations, alpha=0.2, label="one standard deviation")
    axes.axhline(supervised, color="black", linestyle="--", label="supervised naive Bayes")
    axes.set(xlabel="η", ylabel="percent wrong", title="WebKB with 25 labels")
    axes.legend()
    picture.savefig(out / "figure-6-2.png")
    plt.close(picture)
    values = markdown(["η", *map(str, ETAS), "supervised"], [["percent wrong", *means, supervised]])
    return f"## Figure 6-2: the error against η\n\n![Figure 6-2](figure-6-2.png)\n\n{values}"


def run(binary: Path, data: Path, out: Path) -> str:
    with scratch() as work:
        task = Task(binary, data, work)
        against_eta = figure(task, out)
        return f"{table(task, data / 'webkb/pages.warc.gz')}\n{against_eta}"
