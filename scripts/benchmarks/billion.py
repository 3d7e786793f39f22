"""A billion memberships in a gigabyte, streamed from the generator to labels in one command."""

from pathlib import Path

from common import inputs
from common.labels import error
from common.measure import Bench
from common.tables import figure, figures, seconds, size, sweeps, within

ORDER = 80
MEGABYTES = 1024


def run(binary: Path, scratch: Path, scale: float) -> str:
    bench = Bench(binary, scratch, scale)
    corpus = inputs.reference(bench, 1000 / 32)
    bench.require_disk(corpus.disk)
    labels = corpus.labels_file(bench)
    with bench.folder() as folder:
        options = ["--labels", labels, "--memory", f"{MEGABYTES}M", "-o", folder / "results.tsv"]
        whole = bench.inforeg("run", *corpus.read(), *options, feed=corpus.stream(bench))
        wrong = error(folder / "results.tsv", corpus.truth_file(bench), labels)
    memberships, converged = whole.summary["memberships"], whole.summary["converged"]
    rows = [
        figure("Time, from the first row to the last result", seconds(whole.seconds)),
        figure("Solver", sweeps(whole), "converges", converged),
        within("Peak memory", whole.peak_memory, MEGABYTES),
        figure("Peak disk", f"{size(whole.peak_disk)}, {whole.peak_disk / memberships:.1f} bytes a membership"),
        figure(f"Error from {corpus.labels} labels", f"{wrong:.2%}"),
    ]
    return figures(f"{memberships:,} memberships of {corpus.points:,} points under `--memory {MEGABYTES}M`", rows)
