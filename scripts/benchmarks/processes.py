"""Two processes beside two threads, and what the bytes between processes grow with."""

import statistics
from dataclasses import replace
from pathlib import Path

from common import inputs
from common.measure import Bench
from common.tables import at_most, figure, figures, seconds, size, table

ORDER = 11
SWEEPS = 15
# The machine's speed drifts, so the two take turns.
TRIES = 9


def run(binary: Path, scratch: Path, scale: float) -> str:
    bench = Bench(binary, scratch, scale)
    corpus, (store, _) = inputs.reference(bench), inputs.reference_store(bench)
    labels = corpus.labels_file(bench)
    threads, processes = [], []
    for _ in range(TRIES):
        threads.append(bench.sweeps(store, labels, SWEEPS, workers=2))
        processes.append(bench.sweeps(store, labels, SWEEPS, "--processes", 2, workers=1))
    together, apart = (statistics.median(run["seconds_per_sweep"] for run in runs) for runs in (threads, processes))
    pairs = zip(processes, threads, strict=True)
    ratio = statistics.median(two["seconds_per_sweep"] / one["seconds_per_sweep"] for two, one in pairs)
    speed = [
        figure("1 process of 2 workers", seconds(together)),
        figure("2 processes of 1 worker", seconds(apart)),
        at_most("2 processes ÷ 1", ratio, 1.25),
    ]

    summaries, small = [processes[0]], inputs.reference(bench, 1 / 8)
    for graph in (replace(small, points=4 * small.points), small):
        options = ["--labels", graph.labels_file(bench), "--config", "plain", "--max-iterations", 5, "--processes", 2]
        with bench.folder() as folder:
            path = graph.write(bench, folder, graph.points)
            summaries.append(bench.inforeg("run", *graph.read(path), *options, workers=1).summary)
    traffic = [
        [f"{run['memberships']:,}", f"{run['regions']:,}", size(sent), f"{sent / run['regions']:.1f}"]
        for run in reversed(summaries)
        for sent in [run["bytes_sent_per_sweep"]]
    ]
    header = ["Memberships", "Regions", "Sent in a sweep by 2 processes", "Bytes a region"]
    return figures("A sweep of the reference graph, 4 classes", speed) + "\n" + table(header, traffic)
