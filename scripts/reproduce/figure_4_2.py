"""Figure 4-2: logistic regression on 5 labelled and 100 unlabelled points from two Gaussians in the plane."""

from pathlib import Path

import numpy as np
from common import error, markdown, results, scratch, settings, write_table
from matplotlib.figure import Figure
from numpy.typing import NDArray

TRIALS = 100
LABELLED = 5
UNLABELLED = 100
# Each class's mean is this many standard deviations from the origin.
APART = 1.75
LAMBDAS = (0.1, 0.3, 1.0, 3.0, 10.0)
PENALTIES = {"plain": "labels alone", "empirical": "empirical, 4.25", "kernel": "kernel, 4.30"}
# The thesis's model has no intercept, and keeps the units of the data.
THESIS = {"logistic.intercept": "none", "logistic.scaling": "none"}


def draw(seed: int) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """The first two points are of different classes, so that both have a label."""
    random = np.random.default_rng(seed)
    classes = random.integers(2, size=LABELLED + UNLABELLED)
    classes[:2] = 0, 1
    points = random.standard_normal((len(classes), 2))
    points[:, 0] += APART * (2 * classes - 1)
    return points, classes


def kernel_variance(points: NDArray[np.float64]) -> float:
    """The τ under which each point is most likely given the others, as in the thesis."""
    squares = ((points[:, None] - points) ** 2).sum(axis=2)
    np.fill_diagonal(squares, np.inf)
    taus = np.geomspace(0.05, 2, 20)
    return float(taus[np.argmax([np.log(np.exp(-squares / (2 * tau)).sum(axis=1) / tau).sum() for tau in taus])])


def errors_of(binary: Path, folder: Path, seed: int) -> list[list[float]]:
    """In percent of the unlabelled points, for each penalty and λ."""
    points, classes = draw(seed)
    np.save(folder / "points.npy", points)
    labels = write_table(folder / "labels.tsv", ["id", "label"], enumerate(classes[:LABELLED]))
    truth = {str(point): str(classes[point]) for point in range(LABELLED, len(classes))}
    command = ["run", "--config", "logistic", "--vectors", folder / "points.npy", "--labels", labels]
    tau = kernel_variance(points)

    def error_under(penalty: str, strength: float) -> float:
        keys = {**THESIS, "logistic.penalty": penalty, "logistic.tau": tau, "labels.lambda": strength}
        return error(results(binary, *command, *settings(keys)), truth)

    return [[error_under(penalty, strength) for strength in LAMBDAS] for penalty in PENALTIES]


def run(binary: Path, data: Path, out: Path) -> str:
    with scratch() as folder:
        errors = np.array([errors_of(binary, folder, seed) for seed in range(TRIALS)])
    means, spreads = errors.mean(axis=0), errors.std(axis=0, ddof=1) / np.sqrt(TRIALS)
    figure, rows = Figure(figsize=(6, 4), layout="constrained"), []
    panel = figure.add_subplot(xscale="log", xlabel="λ", ylabel="error, %")
    for name, mean, spread in zip(PENALTIES.values(), means, spreads, strict=True):
        panel.errorbar(LAMBDAS, mean, spread, marker="o", capsize=3, label=name)
        rows.append([name, *(f"{value:.1f} ± {within:.1f}" for value, within in zip(mean, spread, strict=True))])
    panel.legend()
    figure.savefig(out / "figure-4-2.png", dpi=120)
    header = ["Regularizer", *(f"λ = {strength:g}" for strength in LAMBDAS)]
    return (
        "## Figure 4-2\n\n![The error of three regularizers](figure-4-2.png)\n\n"
        f"The mean error in percent over {TRIALS} draws, with its standard error. The thesis does not give its "
        f"Gaussians; ours have unit variance and means {2 * APART:g} apart.\n\n"
    ) + markdown(header, rows)
