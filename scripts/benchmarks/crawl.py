"""A generated crawl of a million pages under a budget, and its error beside that of a small one."""

from dataclasses import replace
from pathlib import Path

from common import inputs
from common.labels import error
from common.measure import Bench
from common.tables import at_most, cost, figure, figures, size, sweeps, within

ORDER = 32
MEGABYTES = 512
FEW_PAGES = 20_000


def labelled(bench: Bench, corpus: inputs.Corpus) -> tuple[inputs.Solved, float]:
    with bench.folder() as folder:
        solved = inputs.solve(bench, corpus, folder, "--memory", f"{MEGABYTES}M")
        return solved, error(solved.results, corpus.truth_file(bench), corpus.labels_file(bench))


def run(binary: Path, scratch: Path, scale: float) -> str:
    bench = Bench(binary, scratch, scale)
    # Without spare pages, every link leads to a page of the crawl.
    corpus = replace(inputs.large_crawl(bench), spare=0)
    few = replace(corpus, points=bench.scaled(FEW_PAGES, least=500))
    (solved, wrong), (_, wrong_on_few) = labelled(bench, corpus), labelled(bench, few)
    rows = [
        cost(f"Build, {solved.build.summary['memberships']:,} memberships", solved.build),
        cost(f"Solve in {sweeps(solved.solve)}", solved.solve),
        figure("The build's peak disk", size(solved.build.peak_disk)),
        within("Peak memory", solved.peak_memory, MEGABYTES),
        at_most(f"Error from {corpus.labels} labels, against {few.points:,} pages", wrong, wrong_on_few, ".2%"),
    ]
    return figures(f"{corpus.points:,} pages under `--memory {MEGABYTES}M`", rows)
