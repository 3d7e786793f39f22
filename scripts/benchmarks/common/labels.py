"""Compares tables whose first two columns are id and label."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path


def rows(path: Path) -> Iterator[list[bytes]]:
    with path.open("rb") as file:
        next(file)
        for line in file:
            yield line.rstrip(b"\n").split(b"\t")


def ids(path: Path) -> set[bytes]:
    return {row[0] for row in rows(path)}


def error(results: Path, truth: Path, given: Path) -> float:
    """The share of the points in `truth`, less those in `given`, that `results` gets wrong or lacks."""
    skipped = ids(given)
    true = {row[0]: row[1] for row in rows(truth) if row[0] not in skipped}
    with results.open("rb") as file:
        cells = (line.split(b"\t", 2) for line in file)
        right = sum(true[row[0]] == row[1].rstrip() for row in cells if row[0] in true)
    return 1 - right / len(true)


@dataclass
class Comparison:
    points: int
    # The ids whose labels differ, or that only one table has.
    differing: set[bytes]

    @property
    def agreement(self) -> float:
        return 1 - len(self.differing) / self.points

    def agreement_on(self, some: set[bytes]) -> float:
        return 1 - len(some & self.differing) / len(some)


def compare(first: Path, second: Path) -> Comparison:
    """Holds only the rows that wait for their partner, and results mostly come in the same order."""
    waiting: dict[bytes, bytes] = {}
    differing, matched = set(), -1
    with first.open("rb") as one, second.open("rb") as other:
        for lines in zip_longest(one, other):
            if lines[0] == lines[1]:
                matched += 1
                continue
            for line in filter(None, lines):
                point, label, _ = line.split(b"\t", 2)
                if point not in waiting:
                    waiting[point] = label
                    continue
                matched += 1
                if waiting.pop(point) != label:
                    differing.add(point)
    return Comparison(matched + len(waiting), differing | waiting.keys())
