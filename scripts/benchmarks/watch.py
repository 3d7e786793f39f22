"""A thousand small updates through `watch`: whether their cost stays flat, and their labels those of a rebuild."""

import json
import re
import statistics
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from common import inputs, labels
from common.measure import THREADS, Bench, copy_store, output_of, started, words
from common.tables import Row, at_least, figure, figures, seconds, size, table

ORDER = 41
UPDATES = 1000
POINTS_EACH = 10
STRETCHES = 5
# Updates that have taken this long together have missed their aim, and the rest are not waited for.
MOST_SECONDS = 180
APPLIED = re.compile(r".*, by a (.*), in ([\d.]+) s")


@dataclass
class Step:
    seconds: float
    is_local: bool
    # Zero if the process had ended when it was looked at.
    heap: int
    resident: int
    disk: int


def memory_of(process: int) -> tuple[int, int]:
    with suppress(OSError, KeyError):
        status = dict(re.findall(r"(\w+):\s+(\d+) kB", Path(f"/proc/{process}/status").read_text()))
        return int(status["RssAnon"]) << 10, int(status["VmRSS"]) << 10
    return 0, 0


def disk_of(store: Path) -> int:
    total = 0
    for file in store.iterdir():
        with suppress(FileNotFoundError):
            total += file.stat().st_size
    return total


def watch(bench: Bench, store: Path, inbox: Path) -> list[Step]:
    command = [bench.binary, "watch", "--store", store, inbox, "--once", "--settle", 0, "--workers", THREADS]
    steps, others = [], []
    with started(command, stderr=subprocess.PIPE, text=True) as process:
        for line in process.stderr or ():
            if applied := APPLIED.match(line):
                steps.append(Step(float(applied[2]), "local" in applied[1], *memory_of(process.pid), disk_of(store)))
                if sum(step.seconds for step in steps) > MOST_SECONDS:
                    process.terminate()
            else:
                others.append(line)
    if process.returncode != 0 or not steps:
        raise RuntimeError(f"watch applied {len(steps)} files, and said: {''.join(others[-5:])}")
    return steps


def stretch(steps: list[Step], first: int, count: int) -> Row:
    own = steps[first : first + count]
    times = [step.seconds for step in own]
    return [
        f"{first + 1} to {first + len(own)}",
        *(seconds(measure(times)) for measure in (statistics.median, statistics.mean, max)),
        str(sum(not step.is_local for step in own)),
        size(statistics.median(step.heap for step in own)),
        size(max(step.resident for step in own)),
        size(statistics.median(step.disk for step in own)),
    ]


def watched(bench: Bench, corpus: inputs.Corpus, folder: Path) -> str:
    updates, inbox = min(UPDATES, bench.scaled(UPDATES, least=20)), folder / "inbox"
    inbox.mkdir()
    for number in range(updates):
        command = corpus.generator(bench, POINTS_EACH, first=corpus.points + number * POINTS_EACH)
        with (inbox / f"{number:04}.{corpus.suffix}").open("wb") as file:
            subprocess.run(words([*command, "--stdout"]), stdout=file, check=True)
    store = copy_store(inputs.solved_once(bench, corpus).store, folder / "watched")
    disk, steps = disk_of(store), watch(bench, store, inbox)
    added = json.loads(output_of(bench.binary, "info", "--json", "--store", store))["points"] - corpus.points
    corpus.write(bench, folder, added, first=corpus.points)
    rebuilt = inputs.solve(bench, corpus, folder, added=added)
    same = labels.compare(bench.export(store, folder / "watched.tsv"), rebuilt.results)
    rows = [
        at_least(f"Updates made in up to {MOST_SECONDS} s", added // POINTS_EACH, updates, ","),
        at_least("All labels as rebuilt", same.agreement, 0.995, ".3%"),
        at_least("The added labels as rebuilt", same.agreement_on(labels.ids(folder / "truth.tsv")), 0.97, ".2%"),
        figure(
            "The store before, after and rebuilt", ", ".join(map(size, (disk, disk_of(store), disk_of(rebuilt.store))))
        ),
    ]
    header = ["Updates", "Median", "Mean", "Longest", "Not local", "Median heap", "Most resident", "Median store"]
    count = -(-len(steps) // STRETCHES)
    title = f"{updates:,} updates of {POINTS_EACH} {corpus.noun} each, on {corpus.points:,}"
    return (
        figures(title, rows) + "\n" + table(header, (stretch(steps, at, count) for at in range(0, len(steps), count)))
    )


def run(binary: Path, scratch: Path, scale: float) -> str:
    bench, tables = Bench(binary, scratch, scale), []
    for corpus in (inputs.large_graph(bench), inputs.large_crawl(bench)):
        with bench.folder() as folder:
            tables.append(watched(bench, corpus, folder))
    return "\n".join(tables)
