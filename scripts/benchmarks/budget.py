"""100 million memberships under a budget, beside the same work without one."""

from pathlib import Path

from common import inputs
from common.labels import compare
from common.measure import Bench
from common.tables import at_least, at_most, cost, figure, figures, size, sweeps, within

ORDER = 30
MEGABYTES = 256


def run(binary: Path, scratch: Path, scale: float) -> str:
    bench = Bench(binary, scratch, scale)
    corpus = inputs.large_graph(bench)
    free = inputs.solved_once(bench, corpus)
    with bench.folder() as folder:
        bound = inputs.solve(bench, corpus, folder, "--memory", f"{MEGABYTES}M")
        labels = compare(free.results, bound.results)
    rows = []
    for name, solved in {"No budget": free, f"`--memory {MEGABYTES}M`": bound}.items():
        rows += [
            cost(f"{name}, build", solved.build),
            cost(f"{name}, solve in {sweeps(solved.solve)}", solved.solve),
            figure(f"{name}, the build's peak disk", size(solved.build.peak_disk)),
        ]
    rows += [
        within("Peak memory", bound.peak_memory, MEGABYTES),
        at_most("Time with the budget ÷ without", bound.seconds / free.seconds, 2),
        at_least(f"The same labels, but for {len(labels.differing):,}", labels.agreement, 0.9999, ".4%"),
    ]
    return figures(f"{free.build.summary['memberships']:,} memberships", rows)
