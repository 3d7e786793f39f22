"""The sweeps that the thesis's objective takes on a real graph that mixes slowly."""

from pathlib import Path

from common.measure import Bench
from common.tables import figure, figures

ORDER = 13
MOST_SWEEPS = 400


def run(binary: Path, scratch: Path, scale: float, data: Path) -> str:
    bench, rows = Bench(binary, scratch, scale), []
    command = ["run", "--memberships", data / "dblp" / "memberships.tsv.gz", "--config", "plain", "--tolerance", 1e-6]
    for labels in sorted((data / "dblp" / "labels").iterdir()):
        summary = bench.inforeg(*command, "--labels", labels).summary
        sweeps, converged = summary["iterations"], summary["converged"]
        measured = f"{sweeps}" if converged else f"over {sweeps}"
        rows.append(figure(labels.name, measured, f"at most {MOST_SWEEPS}", converged and sweeps <= MOST_SWEEPS))
    return figures("DBLP under `plain`, sweeps to a step of 1e-6", rows)
