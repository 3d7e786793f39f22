"""The default on public data with many classes, from the file to the results, beside the simplest peers.

The peers' times leave out Python's start and their imports. All take turns, and each time is the median over the rounds.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from common import public
from common.labels import error, ids, rows
from common.measure import PEERS, Bench, Cost, copy_store, output_of
from common.public import Job
from common.tables import Row, at_most, figure, figures, seconds, size, within

ORDER = 15
ROUNDS = 3


def typical(costs: list[Cost]) -> Cost:
    return sorted(costs, key=lambda cost: cost.seconds)[len(costs) // 2]


def run_default(bench: Bench, job: Job, *options: object) -> Cost:
    return bench.inforeg("run", *job.arguments, "-o", job.input.with_name("own.tsv"), *options)


def beside_peer(bench: Bench, what: str, job: Job, target: float, megabytes: int | None = None) -> Iterator[Row]:
    results = [job.input.with_name(name) for name in ("own.tsv", "peer.tsv")]
    costs, times = [], []
    for _ in range(ROUNDS):
        costs.append(run_default(bench, job))
        times.append(
            float(output_of(sys.executable, PEERS / "small_jobs.py", job.kind, job.input, job.labels, results[1]))
        )
    own, peer = typical(costs), median(times)
    errors = [f"{error(path, job.truth, job.labels):.1%} wrong" for path in results]
    yield figure(
        what, f"{seconds(own.seconds)}, {size(own.peak_memory)}, {errors[0]}; peer {seconds(peer)}, {errors[1]}"
    )
    yield at_most("... ÷ the peer's time", own.seconds / peer, target)
    if megabytes:
        yield within("... peak memory", own.peak_memory, megabytes)


def one_more_label(bench: Bench, what: str, job: Job) -> Row:
    given = ids(job.labels)
    point, label = next(row for row in rows(job.truth) if row[0] not in given)
    firsts, seconds_after = [], []
    with bench.folder() as folder:
        new = public.write_pairs(folder / "new.tsv", "id\tlabel", [(point.decode(), label.decode())])
        bench.inforeg("build", *job.arguments[:-2], "--store", folder / "built")
        for number in range(ROUNDS):
            store = copy_store(folder / "built", folder / str(number))
            firsts.append(bench.inforeg("solve", "--store", store, "--labels", job.labels))
            seconds_after.append(bench.inforeg("update", "--store", store, "--add-labels", new))
    first, later = typical(firsts).seconds, typical(seconds_after).seconds
    return at_most(f"{what}: one more label ÷ the first solve of {seconds(first)}", later / first, 0.2)


def in_turns(bench: Bench, what: str, target: float, *runs: tuple[Job, list[str]]) -> Row:
    rounds = [[run_default(bench, job, *options) for job, options in runs] for _ in range(ROUNDS)]
    slower, faster = (typical(list(costs)).seconds for costs in zip(*rounds, strict=True))
    return at_most(f"{what}: {seconds(slower)} ÷ {seconds(faster)}", slower / faster, target)


def run(binary: Path, scratch: Path, scale: float, data: Path) -> str:
    bench = Bench(binary, scratch, scale)
    new, learn = bench.shared_folder, data / "learn"
    intents = public.as_it_is(new(), learn / "banking77", each=10)
    more_intents = public.in_two_languages(new(), learn / "banking77", bench.scaled(12_000), each=10)
    graph = public.copied_graph(new(), learn / "lastfm", copies=13, classes=45, each=20)
    posts = public.as_it_is(new(), data / "newsgroups", each=10)
    tagged = [public.with_many_tags(new(), learn / "agnews", classes, given=1000) for classes in (300, 30)]
    short = public.mixed_short_texts(new(), data, bench.scaled(100_000), each=20)
    table = [
        *beside_peer(bench, "10,003 short texts, 77 classes", intents, 5),
        *beside_peer(bench, "12,000 short texts, 154 classes", more_intents, 5),
        *beside_peer(bench, "99,000 nodes, 45 classes", graph, 4, megabytes=500),
        *beside_peer(bench, "18,846 long texts, 20 classes", posts, 0.5),
        one_more_label(bench, "Short texts, 77 classes", intents),
        one_more_label(bench, "The graph", graph),
        one_more_label(bench, "Long texts", posts),
        in_turns(bench, "`--multi-label`, 300 classes ÷ 30", 10, *((job, ["--multi-label"]) for job in tagged)),
        in_turns(bench, "100,000 short texts, 64M ÷ no budget", 2, (short, ["--memory", "64M"]), (short, [])),
    ]
    return figures("The default on public data", table)
