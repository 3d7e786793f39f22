"""One region of all points, against a region for every pair (thesis 5.3.2)."""

from itertools import combinations
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from common import results, scratch, write_table
from numpy.typing import NDArray

LABELLED, POINTS = 20, 25
EXACT = ("--config", "plain", "--tolerance", 1e-10, "--max-iterations", 100_000, "--probabilities")


def share_for(p: NDArray[np.float64]) -> NDArray[np.float64]:
    """Equation 5.20."""
    return np.asarray(np.log((2 - p) / (1 - p)) / np.log((1 + p) * (2 - p) / ((1 - p) * p)))


def run(binary: Path, data: Path, out: Path) -> str:
    with scratch() as work:
        single = write_table(work / "single.tsv", ("point", "region"), ((point, "all") for point in range(POINTS)))
        pairs = write_table(work / "pairs.tsv", ("source", "target"), combinations(range(POINTS), 2))

        def probability(positive: int, *inputs: object) -> float:
            rows = ((point, int(point < positive)) for point in range(LABELLED))
            labels = write_table(work / "labels.tsv", ("id", "label"), rows)
            return float(results(binary, "run", *inputs, "--labels", labels, *EXACT)[str(LABELLED)]["p:1"])

        in_one = np.array([probability(count, "--memberships", single) for count in range(1, LABELLED)])
        in_pairs = np.array([probability(count, "--edges", pairs) for count in range(1, LABELLED)])

    curve = 1 / (1 + np.exp(-np.linspace(-30, 30, 60_001)))
    picture, axes = plt.subplots(figsize=(5, 4), layout="constrained")
    axes.plot(share_for(curve), curve, label="equation 5.20")
    axes.plot(in_one, in_pairs, "o", label="inforeg")
    axes.set(xlabel="probability with one region", ylabel="probability with all pairs", xlim=(0, 1))
    axes.legend()
    picture.savefig(out / "figure-5-6.png")
    plt.close(picture)
    gap = np.abs(in_pairs - np.interp(in_one, share_for(curve), curve)).max()
    return (
        "## Figure 5-6: one region or all pairs\n\n![Figure 5-6](figure-5-6.png)\n\n"
        f"The probabilities are within {gap:.0e} of equation 5.20.\n"
    )
