"""Generated inputs, and the stores that several benchmarks share. Each is made once in a run."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from .measure import Bench, Command, Cost, output_of

# Generous bounds on the disk that a build takes at its peak.
DISK_PER_MEMBERSHIP = 35
# Points that are generated after a corpus's own, for updates: 1% of it, and at least this many.
SPARE_POINTS = 10_000


@dataclass(frozen=True)
class Corpus:
    """The arguments of `inforeg generate`."""

    kind: str
    points: int
    per_point: int
    labels: int
    regions: int | None = None
    classes: int = 4
    spare: int = 0

    @property
    def noun(self) -> str:
        return "pages" if self.kind == "crawl" else "points"

    @property
    def suffix(self) -> str:
        return "warc" if self.kind == "crawl" else "tsv"

    @property
    def disk(self) -> int:
        return self.points * self.per_point * DISK_PER_MEMBERSHIP * (1 if self.kind == "memberships" else 3)

    def generator(self, bench: Bench, count: int, first: int = 0) -> list[object]:
        sizes = ["--points", self.points + self.spare, "--per-point", self.per_point, "--classes", self.classes]
        regions = ["--regions", self.regions] if self.regions else []
        part = ["--labels", self.labels, "--first", first, "--count", count]
        return [bench.binary, "generate", self.kind, *sizes, *regions, *part]

    def stream(self, bench: Bench, added: int = 0) -> Command:
        return [*self.generator(bench, self.points + added), "--stdout"]

    def write(self, bench: Bench, folder: Path, count: int, first: int = 0) -> Path:
        """Writes some points, labels.tsv and those points' truth.tsv, and returns the points' file."""
        output_of(*self.generator(bench, count, first), "-o", folder, "--force")
        return folder / f"{self.kind}.{self.suffix}"

    def labels_file(self, bench: Bench) -> Path:
        return sample(bench, self) / "labels.tsv"

    def truth_file(self, bench: Bench) -> Path:
        """The true labels of a sample of the points."""
        return sample(bench, self) / "truth.tsv"

    def read(self, path: object = "-") -> list[object]:
        """The arguments that name a file of this kind as an input."""
        return [path] if self.kind == "crawl" else [f"--{self.kind}", path]


@cache
def sample(bench: Bench, corpus: Corpus) -> Path:
    folder = bench.shared_folder()
    corpus.write(bench, folder, min(corpus.points, 100_000)).unlink()
    return folder


def reference(bench: Bench, times: float = 1) -> Corpus:
    """2 million points with 16 memberships each, in 400,000 regions of Zipf-distributed size."""
    points = round(bench.scaled(2_000_000) * times)
    return Corpus("memberships", points, per_point=16, labels=12, regions=points // 5)


def large_graph(bench: Bench) -> Corpus:
    """10 million points with 10 memberships each."""
    points = bench.scaled(10_000_000)
    return with_spare(Corpus("memberships", points, per_point=10, labels=12, regions=points // 10))


def large_crawl(bench: Bench) -> Corpus:
    return with_spare(Corpus("crawl", bench.scaled(1_000_000), per_point=100, labels=100))


def with_spare(corpus: Corpus) -> Corpus:
    return replace(corpus, spare=max(corpus.points // 100, SPARE_POINTS))


@cache
def reference_table(bench: Bench) -> Path:
    """The reference graph as a file, with all of its truth beside it."""
    corpus = reference(bench)
    bench.require_disk(corpus.disk)
    return corpus.write(bench, bench.shared_folder(), corpus.points)


@cache
def reference_store(bench: Bench) -> tuple[Path, Cost]:
    store = bench.shared_folder() / "store"
    return store, build(bench, reference(bench), store, "--config", "plain")


def build(bench: Bench, corpus: Corpus, store: Path, *options: object, added: int = 0) -> Cost:
    bench.require_disk(corpus.disk)
    return bench.inforeg("build", *corpus.read(), "--store", store, *options, feed=corpus.stream(bench, added))


@dataclass(frozen=True)
class Solved:
    store: Path
    results: Path
    build: Cost
    solve: Cost

    @property
    def seconds(self) -> float:
        return self.build.seconds + self.solve.seconds

    @property
    def peak_memory(self) -> int:
        return max(self.build.peak_memory, self.solve.peak_memory)


def solve(bench: Bench, corpus: Corpus, folder: Path, *options: object, added: int = 0) -> Solved:
    """Builds the corpus, with `added` more points, and solves it under the default config."""
    store, results, labels = folder / "store", folder / "results.tsv", corpus.labels_file(bench)
    built = build(bench, corpus, store, *options, added=added)
    solved = bench.inforeg("solve", "--store", store, "--labels", labels, "-o", results, *options)
    return Solved(store, results, built, solved)


@cache
def solved_once(bench: Bench, corpus: Corpus) -> Solved:
    """Copy its store before changing it."""
    return solve(bench, corpus, bench.shared_folder())
