"""From the reference graph's file to labels, beside pandas with scikit-network's diffusion."""

import sys
from pathlib import Path

from common import inputs
from common.labels import error
from common.measure import PEERS, Bench
from common.tables import at_least, at_most, cost, figure, figures

ORDER = 20
SWEEPS = 10


def run(binary: Path, scratch: Path, scale: float) -> str:
    bench = Bench(binary, scratch, scale)
    corpus, table = inputs.reference(bench), inputs.reference_table(bench)
    labels = corpus.labels_file(bench)
    with bench.folder() as folder:
        results = folder / "own.tsv", folder / "peer.tsv"
        options = ["--config", "plain", "--tolerance", 0, "--max-iterations", SWEEPS, "-o", results[0]]
        own = bench.inforeg("run", "--memberships", table, "--labels", labels, *options)
        peer = bench.timed(sys.executable, PEERS / "diffusion.py", table, labels, SWEEPS, results[1])
        errors = [f"{error(path, corpus.truth_file(bench), labels):.1%}" for path in results]
    rows = [
        cost("inforeg, under `plain`", own),
        cost("pandas and scikit-network", peer),
        at_least("The peer's time ÷ inforeg's", peer.seconds / own.seconds, 8),
        at_most("inforeg's peak memory ÷ the peer's", own.peak_memory / peer.peak_memory, 0.25),
        figure(f"Error after these {SWEEPS} sweeps, inforeg and the peer", " and ".join(errors)),
    ]
    return figures(f"{own.summary['memberships']:,} rows of TSV to labels, {SWEEPS} sweeps", rows)
