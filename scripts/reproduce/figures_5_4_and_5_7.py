"""Two classes in the plane: from two labels (thesis 5.3.1), and as a classifier's post-processing (5.6.1)."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from common import results, scratch, settings, write_table
from numpy.typing import NDArray

Floats = NDArray[np.float64]
POINTS, RADIUS = 400, 0.25


def two_moons(generator: np.random.Generator, count: int) -> tuple[Floats, Floats]:
    classes, angles = (np.arange(count) % 2).astype(np.float64), generator.uniform(0, np.pi, count)
    arcs = np.column_stack([np.cos(angles), np.sin(angles)])
    return np.where(classes[:, None] == 0, arcs, [1, 0.45] - arcs) + generator.normal(0, 0.07, (count, 2)), classes


def solve(binary: Path, points: Floats, labels: dict[int, float], *options: object) -> Floats:
    """Takes and returns probabilities of the second class."""
    with scratch() as work:
        np.save(work / "points.npy", points)
        rows = [row for point, p in labels.items() for row in ((point, "a", 1 - p), (point, "b", p))]
        file = write_table(work / "labels.tsv", ("id", "label", "probability"), rows)
        regions = settings({"vectors.regions": "radius", "vectors.radius": RADIUS})
        inputs = ("--vectors", work / "points.npy", "--labels", file, "--config", "plain", "--probabilities")
        found = results(binary, "run", *inputs, *regions, *options)
    return np.array([float(found[str(point)]["p:b"]) for point in range(len(points))])


def draw(path: Path, points: Floats, panels: dict[str, Floats], marked: list[int]) -> None:
    picture, both = plt.subplots(1, 2, figsize=(9, 3), layout="constrained")
    for axes, (title, probabilities) in zip(both, panels.items(), strict=True):
        style = {"cmap": "coolwarm", "vmin": 0, "vmax": 1, "edgecolors": "black"}
        dots = axes.scatter(*points.T, c=probabilities, s=16, linewidths=0.2, **style)
        axes.scatter(*points[marked].T, c=probabilities[marked], s=220, marker="*", **style)
        axes.set(title=title, aspect="equal", xticks=[], yticks=[])
    picture.colorbar(dots, ax=both, label="probability of the second class", shrink=0.8)
    picture.savefig(path)
    plt.close(picture)


def run(binary: Path, data: Path, out: Path) -> str:
    generator = np.random.default_rng(5)
    points, classes = two_moons(generator, POINTS)

    def wrong(probabilities: Floats) -> str:
        return f"{np.sum(np.abs(probabilities - classes) >= 0.5)} of {POINTS}"

    before = np.r_[0.0, 1.0, np.full(POINTS - 2, 0.5)]
    spread = solve(binary, points, {0: 0.0, 1: 1.0})
    draw(out / "figure-5-4.png", points, {"Two labels": before, "After information regularization": spread}, [0, 1])

    # The classifier is a narrow kernel vote of other points, a fifth of whose labels are wrong.
    examples, labels = two_moons(generator, 200)
    labels = np.where(generator.random(len(labels)) < 0.2, 1 - labels, labels)
    votes = np.exp(-((points[:, None] - examples) ** 2).sum(axis=2) / (2 * 0.04**2))
    supervised = votes @ labels / votes.sum(axis=1)
    corrected = solve(binary, points, dict(enumerate(supervised.clip(0, 1))), "--lambda", 30 * POINTS)
    draw(out / "figure-5-7.png", points, {"A supervised classifier": supervised, "Post-processed": corrected}, [])
    return (
        f"## Figure 5-4: two labels\n\n![Figure 5-4](figure-5-4.png)\n\n{wrong(spread)} points are wrong.\n\n"
        "## Figure 5-7: post-processing\n\n![Figure 5-7](figure-5-7.png)\n\n"
        f"{wrong(supervised)} points are wrong before, and {wrong(corrected)} after.\n"
    )
