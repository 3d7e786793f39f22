"""`--classes` with no label, on sets as they are and thinned until their classes' sizes differ a hundredfold."""

import json
import math
import random
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from statistics import mean

from common import cached, calibration_error, markdown, read_pairs, results, scratch, write_table
from embeddings import encode, kept_vectors, read_texts
from sklearn.metrics import f1_score

SETS = ("agnews", "banking77", "dbpedia", "tweet-emotion")
# A class's size beside the first's, by its place from 0 to 1 in a random order.
SHAPES: dict[str, Callable[[float], float]] = {
    "A long tail": lambda place: 0.01**place,
    "One large class": lambda place: 0.01 if place else 1.0,
}
WHOLE = "As published"
# Each has another class in the first place.
ORDERS = 4

Labels = Mapping[str, str]


def thinned(truth: Labels, shape: str) -> Iterator[Labels]:
    if shape == WHOLE:
        yield truth
        return
    members = {name: [point for point in truth if truth[point] == name] for name in sorted(set(truth.values()))}
    for seed, first in enumerate(random.Random(1).sample(list(members), min(ORDERS, len(members)))):
        draw = random.Random(seed)
        others = [name for name in members if name != first]
        draw.shuffle(others)
        kept: dict[str, str] = {}
        for place, name in enumerate([first, *others]):
            size = math.ceil(len(members[first]) * SHAPES[shape](place / len(others)))
            kept |= dict.fromkeys(draw.sample(members[name], min(size, len(members[name]))), name)
        yield kept


def figures(found: Labels, truth: Labels) -> dict[str, float]:
    return {
        "wrong": 100 * mean(found[point] != truth[point] for point in truth),
        "f1": 100 * f1_score(list(truth.values()), [found[point] for point in truth], average="macro"),
    }


def by_product(binary: Path, folder: Path, truth: Labels, out: Path) -> dict[str, float]:
    texts = read_texts(folder)
    # The store keeps the vectors from run to run.
    store = out / "class-names" / "stores" / folder.name
    store.parent.mkdir(parents=True, exist_ok=True)
    with scratch() as work:
        posts = work / "posts.jsonl"
        posts.write_text("".join(json.dumps({"id": point, "text": texts[point]}) + "\n" for point in truth))
        classes = write_table(work / "classes.tsv", ["label"], ([name] for name in sorted(set(truth.values()))))
        found = results(binary, "run", posts, "--encoder", "english", "--classes", classes, "--store", store)
    guesses = [(float(row["confidence"] or 0), row["label"] == truth[point]) for point, row in found.items()]
    return figures({point: row["label"] for point, row in found.items()}, truth) | {
        "claimed": 100 - 100 * mean(said for said, _ in guesses),
        "gap": calibration_error(guesses),
    }


def by_nearest_name(folder: Path, truth: Labels, out: Path) -> dict[str, float]:
    names = sorted(set(truth.values()))
    spelt = (re.sub(r"[_-]|(?<=[a-z])(?=[A-Z])", " ", name).lower() for name in names)
    cosines = kept_vectors(folder, out) @ encode([f"This text is about {name}." for name in spelt]).T
    return figures(
        {point: names[best] for point, best in zip(read_texts(folder), cosines.argmax(1), strict=True)}, truth
    )


def run(binary: Path, data: Path, out: Path) -> str:
    rows = []
    for shape in (WHOLE, *SHAPES):
        for name in SETS:
            folder = data / "learn" / name
            own, nearest = [], []
            for order, truth in enumerate(thinned(dict(read_pairs(folder / "truth.tsv")), shape)):
                cell = out / "class-names" / name / f"{shape}-{order}"
                own.append(cached(cell / "inforeg.json", partial(by_product, binary, folder, truth, out)))
                nearest.append(cached(cell / "nearest.json", partial(by_nearest_name, folder, truth, out)))
            cells = [(own, "wrong"), (own, "claimed"), (own, "f1"), (nearest, "wrong"), (nearest, "f1")]
            rows.append([shape, name, *(mean(run[key] for run in runs) for runs, key in cells)])
    header = ["Sizes", "Set", "Wrong", "Claimed wrong", "Macro F1", "Nearest name: wrong", "Its macro F1"]
    return f"## From names alone\n\n{markdown(header, rows)}"
