"""`serve` on loopback: its times while a solve runs, the rate of predictions, and its memory over many requests."""

import random
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from common import inputs
from common.measure import Bench
from common.server import Client, Point, serving, timed
from common.tables import Row, at_least, at_most, figure, figures, size

ORDER = 42
PAGES = 1_000_000
FEW_PAGES = 20_000
ROUNDS = 300
REQUESTS = 100_000
BATCH = 1000


@contextmanager
def served(bench: Bench, pages: int) -> Iterator[tuple[Client, list[Point]]]:
    """A client of a solved crawl, and some of its inferred pages."""
    with bench.folder() as folder:
        store = inputs.solve(bench, replace(inputs.large_crawl(bench), points=pages), folder).store
        with serving(bench, "--store", store) as client:
            yield client, [point for point in client.ask("suggest", n=ROUNDS) if point["label"]]


def times_during_solves(client: Client, points: list[Point]) -> list[Row]:
    draw = random.Random(0)
    times: dict[str, list[float]] = {"label": [], "lookup": [], "search": []}
    for point in points:
        # Each label keeps a solve running.
        times["label"].append(timed(client.label, point))
        times["lookup"].append(timed(client.ask, "points", id=draw.choice(points)["id"]))
        words = draw.choices(re.findall(r"[^\W\d]+", point["excerpt"]), k=2)
        times["search"].append(timed(client.ask, "search", q=" ".join(words)))
        time.sleep(0.1)
    rows = []
    for name, most in (("lookup", 100), ("search", 100), ("label", 50)):
        slow = sorted(times[name])[len(points) * 99 // 100]
        rows.append(at_most(f"A {name} during a solve, 99th percentile in ms", 1000 * slow, most, ".1f"))
    return rows


def on_many_pages(bench: Bench) -> str:
    pages = bench.scaled(PAGES)
    with served(bench, pages) as (client, points):
        rows = times_during_solves(client, points)
        client.settle()
        documents = [{"id": str(n), "text": points[n % len(points)]["excerpt"]} for n in range(BATCH)]
        rows.append(
            figure("The first batch, with loading the model", f"{timed(client.ask, 'predict', documents):.2f} s")
        )
        seconds = sum(timed(client.ask, "predict", documents) for _ in range(20))
        rows.append(at_least(f"Documents a second, in batches of {BATCH:,}", 20 * BATCH / seconds, 5000, ",.0f"))
        requests = bench.scaled(REQUESTS)
        heaps = []
        for number in range(1, requests + 1):
            client.ask("points", id=points[number % len(points)]["id"])
            if number % (requests // 4) == 0:
                heaps.append(client.heap())
        rows.append(figure(f"The heap after each quarter of {requests:,} requests", ", ".join(map(size, heaps))))
    return figures(f"`serve` on {pages:,} pages", rows)


def on_few_pages(bench: Bench) -> str:
    pages = bench.scaled(FEW_PAGES)
    with served(bench, pages) as (client, points):
        longest = max(timed(client.label, point) + timed(client.settle) for point in points[:5])
    return figures(f"`serve` on {pages:,} pages", [at_most("Seconds until a label shows, longest of 5", longest, 3)])


def run(binary: Path, scratch: Path, scale: float) -> str:
    bench = Bench(binary, scratch, scale)
    return on_many_pages(bench) + "\n" + on_few_pages(bench)
