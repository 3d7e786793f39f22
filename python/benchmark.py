"""Times `Classifier` beside scikit-learn and the command line. Needs a release build of the wheel, and scikit-learn.

Usage: python -P benchmark.py POSTS.jsonl[.gz] LABELS.tsv, where posts have `id` and `text`, and labels `id` and
`label`. Without -P, the source beside this file would hide the installed package.
"""

import csv
import gzip
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.semi_supervised import LabelSpreading

from inforeg import Classifier

ROUNDS = 3


def main(posts_path: str, labels_path: str) -> None:
    with (gzip.open if posts_path.endswith(".gz") else open)(posts_path, "rt") as lines:
        posts = [json.loads(line) for line in lines]
    with open(labels_path) as lines:
        given = {row["id"]: row["label"] for row in csv.DictReader(lines, delimiter="\t")}
    classes = sorted(set(given.values()))
    texts = [post["text"] for post in posts]
    y = [classes.index(given[post["id"]]) if post["id"] in given else -1 for post in posts]
    # The labelled posts come first, so that the small set has some.
    few = sorted(range(len(posts)), key=lambda row: y[row] == -1)[:1000]
    program = [str(Path(sys.executable).with_name("inforeg")), "run", posts_path, "--labels", labels_path]
    jobs: dict[str, Callable[[], object]] = {
        "fit, 1,000 texts of 200 characters": lambda: Classifier().fit(
            [texts[n][:200] for n in few], [y[n] for n in few]
        ),
        "fit": lambda: Classifier().fit(texts, y),
        "tf-idf and LabelSpreading": lambda: LabelSpreading(kernel="knn").fit(
            TfidfVectorizer().fit_transform(texts), y
        ),
        "inforeg run": lambda: subprocess.run([*program, "--quiet", "-o", os.devnull], check=True),
    }
    seconds: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(ROUNDS):
        for name, job in jobs.items():
            start = time.perf_counter()
            job()
            seconds[name].append(time.perf_counter() - start)
    for name, times in seconds.items():
        print(f"{name:40}{statistics.median(times):8.2f} s")

    model = Classifier().fit(texts, y)
    latencies = []
    for text in texts[:1000]:
        start = time.perf_counter()
        model.predict([text])
        latencies.append(1000 * (time.perf_counter() - start))
    slowest = statistics.quantiles(latencies, n=100)[-1]
    print(f"{'predict, one text':40}{statistics.median(latencies):8.2f} ms, and 99% within {slowest:.2f} ms")


if __name__ == "__main__":
    main(*sys.argv[1:])
