"""A large mix of texts in which a few classes are one in 2,000 each.

The sets hold under 80,000 texts. So each document of the mix is the first half of one text and the second half of
another of its class. A half of a needle's class is used once, and none of the texts that serve as examples is used.
"""

import gzip
import json
import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from common import Failure, read_pairs

SETS = ("agnews", "banking77", "dbpedia", "mr", "ohsumed", "sms", "thucnews", "tos-unfair", "tweet-emotion")
ONE_IN = 2000
EXAMPLES = 20


@dataclass
class Mix:
    """Each class has its needles' ids, and those of its examples: whole texts that the mix also holds."""

    corpus: Path
    needles: dict[str, set[str]]
    examples: dict[str, list[str]]


def texts_by_class(data: Path) -> dict[str, list[str]]:
    """Each class is named SET/CLASS."""
    texts = defaultdict(list)
    for name in SETS:
        truth = dict(read_pairs(data / "learn" / name / "truth.tsv"))
        with gzip.open(data / "learn" / name / "posts.jsonl.gz", "rt", encoding="utf-8") as lines:
            for post in map(json.loads, lines):
                texts[f"{name}/{truth[post['id']]}"].append(f"{post.get('title', '')} {post['text']}".strip())
    return texts


def spliced(first: str, second: str) -> str:
    def middle(text: str) -> int:
        return max(text.find(" ", len(text) // 2), len(text) // 2)

    return first[: middle(first)] + second[middle(second) :]


def make_mix(data: Path, classes: Sequence[str], size: int, corpus: Path) -> Mix:
    texts = texts_by_class(data)
    draw = random.Random(1)
    mix = Mix(corpus, {}, {})
    documents: dict[str, str] = {}

    def add(own: Iterable[str]) -> list[str]:
        first = len(documents)
        documents.update((f"d{number}", text) for number, text in enumerate(own, first))
        return [f"d{number}" for number in range(first, len(documents))]

    for name in classes:
        own = sorted(set(texts.pop(name)))
        if len(own) < size // ONE_IN + EXAMPLES:
            raise Failure(f"{name} has too few texts")
        draw.shuffle(own)
        mix.examples[name] = add(own.pop() for _ in range(EXAMPLES))
        own = own[: size // ONE_IN]
        mix.needles[name] = set(add(map(spliced, own, own[1:] + own[:1])))
    hay = draw.choices(list(texts.values()), [len(own) for own in texts.values()], k=size - len(documents))
    add(spliced(draw.choice(own), draw.choice(own)) for own in hay)
    with corpus.open("w", encoding="utf-8") as lines:
        for point, text in documents.items():
            lines.write(json.dumps({"id": point, "text": text}, ensure_ascii=False) + "\n")
    return mix


def average_precision(ranked: Iterable[str], wanted: set[str]) -> float:
    """In percent. A wanted point that is not ranked counts as never found."""
    ranks = [rank for rank, point in enumerate(ranked, 1) if point in wanted]
    return 100 * sum(hits / rank for hits, rank in enumerate(ranks, 1)) / len(wanted)
