"""Figure 4-1: the conditional between two labels on a line, under several densities."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from common import markdown, results, scratch, write_table
from matplotlib.figure import Figure
from numpy.typing import NDArray

Values = NDArray[np.float64]

POINTS = 1001
ENDS = (0.9, 0.1)


def bump(x: Values, centre: float, width: float) -> Values:
    return np.exp(-0.5 * ((x - centre) / width) ** 2)


DENSITIES: dict[str, Callable[[Values], Values]] = {
    "uniform": np.ones_like,
    "one cluster": lambda x: bump(x, 0.5, 0.25),
    "two clusters": lambda x: bump(x, 0.1, 0.18) + bump(x, 0.95, 0.08),
    "three clusters": lambda x: bump(x, 0.05, 0.09) + bump(x, 0.5, 0.09) + bump(x, 0.95, 0.09),
}


def solve(binary: Path, x: Values, density: Values) -> Values:
    with scratch() as folder:
        np.save(folder / "x.npy", x[:, None])
        np.save(folder / "density.npy", density[:, None])
        ends = zip((0, len(x) - 1), ENDS, strict=True)
        rows = [row for point, p in ends for row in ((point, "a", p), (point, "b", 1 - p))]
        labels = write_table(folder / "labels.tsv", ["id", "label", "probability"], rows)
        inputs = ["--vectors", folder / "x.npy", "--vectors", f"density={folder / 'density.npy'}", "--labels", labels]
        found = results(binary, "run", "--config", "continuous", *inputs, "--probabilities")
    return np.array([float(found[str(point)]["p:a"]) for point in range(len(x))])


def closed_form(density: Values) -> Values:
    """Equation 4.23, on evenly spaced points."""
    resistance = np.concatenate([[0], np.cumsum(1 / density[1:] + 1 / density[:-1])])
    first, last = np.arccos(np.sqrt(ENDS))
    return np.asarray(1 / (1 + np.tan(first + (last - first) * resistance / resistance[-1]) ** 2))


def run(binary: Path, data: Path, out: Path) -> str:
    x = np.linspace(0, 1, POINTS)
    figure, rows = Figure(figsize=(12, 3), layout="constrained"), []
    panels = figure.subplots(1, len(DENSITIES), sharey=True, squeeze=False)[0]
    for panel, (name, density_at) in zip(panels, DENSITIES.items(), strict=True):
        density = density_at(x)
        conditional = solve(binary, x, density)
        panel.fill_between(x, density / density.max(), color="0.88", label="density, scaled")
        panel.plot(x, conditional, label="P(y = 1 | x)")
        panel.set(title=name, xlabel="x", xlim=(0, 1), ylim=(0, 1.05))
        rows.append([name, f"{np.abs(conditional - closed_form(density)).max():.0e}"])
    panels[0].legend(loc="lower left")
    figure.savefig(out / "figure-4-1.png", dpi=120)
    return (
        "## Figure 4-1\n\n![The conditional under four densities](figure-4-1.png)\n\n"
        "`continuous`, with the probability fixed at 0.9 and 0.1 at the ends. The thesis does not give its densities, "
        "so these are our own.\n\n"
    ) + markdown(["Density", "Largest gap from equation 4.23"], rows)
