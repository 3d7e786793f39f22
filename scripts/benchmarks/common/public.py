"""Inputs that are made from the public data sets: as they are, or copied to reach more classes or points."""

import codecs
import gzip
import json
import random
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from . import labels

Post = dict[str, str]
SHORT_TEXTS = ("agnews", "banking77", "dbpedia", "mr", "sms", "thucnews", "tos-unfair", "tweet-emotion")


@dataclass(frozen=True)
class Job:
    """`kind` is `text` or `graph`."""

    kind: str
    input: Path
    labels: Path
    truth: Path

    @property
    def arguments(self) -> list[object]:
        return [*([] if self.kind == "text" else ["--edges"]), self.input, "--labels", self.labels]


def posts_of(folder: Path) -> list[Post]:
    with gzip.open(folder / "posts.jsonl.gz", "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def truth_of(folder: Path) -> dict[str, str]:
    return {row[0].decode(): row[1].decode() for row in labels.rows(folder / "truth.tsv")}


def write_pairs(path: Path, header: str, pairs: Iterable[tuple[str, str]]) -> Path:
    path.write_text(header + "\n" + "".join(f"{first}\t{second}\n" for first, second in pairs), encoding="utf-8")
    return path


def write_labels(folder: Path, truth: dict[str, str], each: int) -> tuple[Path, Path]:
    """A seeded draw of `each` labels of every class, and the truth."""
    members = defaultdict(list)
    for point, label in truth.items():
        members[label].append(point)
    draw = random.Random(1)
    given = [(it, label) for label, points in members.items() for it in draw.sample(points, min(each, len(points)))]
    header = "id\tlabel"
    return write_pairs(folder / "labels.tsv", header, given), write_pairs(folder / "truth.tsv", header, truth.items())


def text_job(folder: Path, posts: list[Post], truth: dict[str, str], each: int) -> Job:
    path = folder / "posts.jsonl"
    path.write_text("".join(json.dumps(post) + "\n" for post in posts))
    return Job("text", path, *write_labels(folder, {post["id"]: truth[post["id"]] for post in posts}, each))


def as_it_is(folder: Path, source: Path, each: int) -> Job:
    return text_job(folder, posts_of(source), truth_of(source), each)


def in_two_languages(folder: Path, source: Path, count: int, each: int) -> Job:
    """Every other text is put into ROT13 and gets a class of its own, which doubles the classes and the words."""
    originals, of_originals = posts_of(source), truth_of(source)
    posts, truth = [], {}
    for number in range(count):
        original = originals[(number // 2 + number % 2 * len(originals) // 2) % len(originals)]
        text = codecs.encode(original["text"], "rot13") if number % 2 else original["text"]
        posts.append({"id": f"d{number}", "text": text})
        truth[f"d{number}"] = f"{of_originals[original['id']]}-{number % 2}"
    return text_job(folder, posts, truth, each)


def mixed_short_texts(folder: Path, data: Path, count: int, each: int) -> Job:
    """The class is the set that a text comes from. Once a set runs out, its texts are joined in pairs."""
    sets = {name: [post["text"] for post in posts_of(data / "learn" / name)] for name in SHORT_TEXTS}
    draw = random.Random(1)
    posts, truth = [], {}
    for number in range(count):
        name = SHORT_TEXTS[number % len(sets)]
        texts, place = sets[name], number // len(sets)
        text = texts[place] if place < len(texts) else " ".join(draw.sample(texts, 2))
        posts.append({"id": f"d{number}", "text": text})
        truth[f"d{number}"] = name
    return text_job(folder, posts, truth, each)


def with_many_tags(folder: Path, source: Path, classes: int, given: int) -> Job:
    """A text's classes are those that it has of the 10th to the (10 + `classes`)th commonest long words."""
    posts = posts_of(source)
    words = [{word for word in post["text"].lower().split() if len(word) > 3 and word.isalpha()} for post in posts]
    members = defaultdict(list)
    for number, own in enumerate(words):
        for word in own:
            members[word].append(number)
    tags = sorted(members, key=lambda word: (-len(members[word]), word))[10 : 10 + classes]
    # Each class gets a label, and both sizes get about as many labelled texts.
    chosen = {members[tag][0] for tag in tags}
    chosen.update([number for number, own in enumerate(words) if own & set(tags[:30])][: given - len(chosen)])
    pairs = [(posts[number]["id"], tag) for number in sorted(chosen) for tag in tags if tag in words[number]]
    job = text_job(folder, posts, truth_of(source), 1)
    write_pairs(job.labels, "id\tlabel", pairs)
    return job


def copied_graph(folder: Path, source: Path, copies: int, classes: int, each: int) -> Job:
    """Copies of a graph, each with other classes. One edge in 50 leads to another copy."""
    with gzip.open(source / "edges.tsv.gz", "rt") as lines:
        edges = [line.split() for line in lines][1:]
    of_one = truth_of(source)
    numbers = {name: number for number, name in enumerate(sorted(set(of_one.values())))}
    draw = random.Random(1)
    pairs = []
    truth: dict[str, str] = {}
    for copy in range(copies):
        for first, second in edges:
            pairs.append((f"{first}-{copy}", f"{second}-{draw.randrange(copies) if draw.random() < 0.02 else copy}"))
        truth |= {f"{point}-{copy}": f"c{(numbers[label] + 7 * copy) % classes}" for point, label in of_one.items()}
    linked = {point for pair in pairs for point in pair}
    truth = {point: label for point, label in truth.items() if point in linked}
    return Job("graph", write_pairs(folder / "edges.tsv", "source\ttarget", pairs), *write_labels(folder, truth, each))
