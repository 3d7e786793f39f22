"""The time of every command through the command line, Python and HTTP, on a small and a large real input.

The small one is 2,000 clauses of terms of service, and the large one the Rust toolchain's documentation as a crawl.
It uses the Python package that can be imported, or else builds the one of this checkout.
"""

import csv
import importlib
import importlib.util
import json
import shutil
import statistics
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import documentation
from common import public
from common.measure import HERE, THREADS, Bench, copy_store, output_of, words
from common.server import Client, serving, timed
from common.tables import Row, table

ORDER = 44
CLAUSES = 2000
LABELS_PER_CLASS = 20
NEW_DOCUMENTS = 100
ROUNDS = 3
# Work that takes longer than this is timed once.
LONG_SECONDS = 0.5


@dataclass(frozen=True)
class Corpus:
    """An input, and what the commands need beside it. The folder has its `labels.tsv` and `truth.tsv`."""

    folder: Path
    pages: Path
    query: str
    # They are not in the store.
    documents: list[public.Post]

    def __truediv__(self, name: str) -> Path:
        return self.folder / name


@dataclass(frozen=True)
class Job:
    """One piece of work, as each interface asks for it. `python` gets a `Store`."""

    name: str
    arguments: list[object]
    python: Callable[[Any], object] | None = None
    http: Callable[[Client], object] | None = None
    needs_store: bool = True
    changes_store: bool = False


def python_package(bench: Bench) -> Any:
    if importlib.util.find_spec("inforeg") is None:
        folder = bench.shared_folder()
        output_of(sys.executable, "-m", "pip", "install", "--no-deps", "--target", folder, HERE.parents[2] / "python")
        sys.path.append(str(folder))
    return importlib.import_module("inforeg")


def clauses(bench: Bench, data: Path) -> Corpus:
    source, folder = data / "learn" / "tos-unfair", bench.shared_folder()
    posts = public.posts_of(source)
    public.text_job(folder, posts[:CLAUSES], public.truth_of(source), LABELS_PER_CLASS)
    documents = posts[-NEW_DOCUMENTS:]
    return Corpus(folder, folder / "posts.jsonl", "terminate account", documents)


def rust_pages(bench: Bench) -> Corpus:
    folder = bench.shared_folder()
    documentation.write_crawl(bench, folder)
    root = Path(output_of("rustc", "--print", "sysroot").strip()) / "share/doc/rust/html/book"
    chapters = sorted(root.glob("ch*.html"))[:NEW_DOCUMENTS]
    documents = [{"id": f"new-{page.stem}", "html": page.read_text(encoding="utf-8")} for page in chapters]
    return Corpus(folder, folder / "pages.warc.gz", "mutable reference", documents)


def prepare(bench: Bench, corpus: Corpus) -> list[dict[str, str]]:
    """Makes the store, its results, a model and a filled sheet. Returns that sheet's rows."""
    store = ["--store", corpus / "store"]
    bench.inforeg("run", corpus.pages, "--labels", corpus / "labels.tsv", *store, "-o", corpus / "results.tsv")
    bench.inforeg("model", *store, "-o", corpus / "model")
    (corpus / "new.jsonl").write_text("".join(json.dumps(document) + "\n" for document in corpus.documents))
    (corpus / "incoming").mkdir()
    shutil.copy(corpus / "new.jsonl", corpus / "incoming")
    truth = public.truth_of(corpus.folder)
    drawn = csv.DictReader(output_of(bench.binary, "sample", *store).splitlines(), delimiter="\t")
    rows = [{"id": row["id"], "label": truth.get(row["id"], "other"), "stratum": row["stratum"]} for row in drawn]
    (corpus / "sheet.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (corpus / "store" / "workbench.json").write_text(json.dumps({"audit": rows}))
    return [row for row in rows if row["id"] in truth]


def changing_jobs(corpus: Corpus, point: dict[str, str]) -> list[Job]:
    new, label, old = corpus / "new.jsonl", corpus / "label.tsv", point["label"]
    label.write_text(f"id\tlabel\n{point['id']}\t{old}\n")
    # The class keeps its place in the order of names.
    renamed = f"{old}-renamed"

    def label_and_wait(client: Client) -> None:
        client.label(point)
        client.settle()

    jobs = [
        Job(
            "`run`",
            ["run", corpus.pages, "--labels", corpus / "labels.tsv"],
            lambda store: store.build(corpus.pages).solve(corpus / "labels.tsv"),
            needs_store=False,
        ),
        Job("`solve`", ["solve"], lambda store: store.solve()),
        Job(
            "`update`, one label",
            ["update", "--add-labels", label],
            lambda store: store.update(add_labels=label),
            label_and_wait,
        ),
        Job(f"`update`, {NEW_DOCUMENTS} documents", ["update", new], lambda store: store.update(new)),
        Job("`watch --once`, the same", ["watch", "--once", "--settle", 0, corpus / "incoming"]),
        Job(
            "`labels rename`, in the same place",
            ["labels", "rename", old, renamed],
            lambda store: store.labels("rename", old, renamed),
            lambda client: client.ask("classes", {"action": "rename", "name": old, "to": renamed}),
        ),
        Job("`compact`", ["compact"], lambda store: store.compact()),
    ]
    return [replace(job, changes_store=job.needs_store) for job in jobs]


def reading_jobs(corpus: Corpus, point: str, package: Any) -> list[Job]:
    new, model, sheet, query = corpus / "new.jsonl", corpus / "model", corpus / "sheet.jsonl", corpus.query
    results, truth = corpus / "results.tsv", corpus / "truth.tsv"
    damping = [0.9, 0.98]

    def get(route: str, body: object = None, **parameters: object) -> Callable[[Client], object]:
        return lambda client: client.fetch(route, body, **parameters)

    return [
        Job(
            "`tune`, two values",
            ["tune", "--search", f"pool.damping={damping[0]},{damping[1]}"],
            lambda store: store.tune(search={"pool.damping": damping}),
        ),
        Job("`export`", ["export"], lambda store: store.results(), get("download", what="results")),
        Job("`model`", ["model", "-o", corpus / "copy"], lambda store: store.model(), get("download", what="model")),
        Job(
            f"`predict`, {NEW_DOCUMENTS} documents",
            ["predict", new],
            lambda store: store.predict(new),
            get("predict", corpus.documents),
        ),
        Job(
            "`apply --model`, the same",
            ["apply", "--model", model, new],
            lambda _: package.Model(model, workers=THREADS).apply(new),
            needs_store=False,
        ),
        Job("`explain`", ["explain", point], lambda store: store.explain(point), get("explain", id=point)),
        Job("`explore`", ["explore"], lambda store: store.explore(), get("explore")),
        Job("`search`, two words", ["search", query], lambda store: store.search(query), get("search", q=query)),
        Job(
            "`search`, a phrase",
            ["search", '"of the"'],
            lambda store: store.search('"of the"'),
            get("search", q='"of the"'),
        ),
        Job("`suggest`", ["suggest"], lambda store: store.suggest(), get("suggest")),
        Job("`labels list`", ["labels", "list"], lambda store: store.labels(), get("download", what="labels")),
        Job("`labels disputed`", ["labels", "disputed"], lambda store: store.labels("disputed"), get("disputed")),
        Job("`labels examples`", ["labels", "examples"], lambda store: store.labels("examples")),
        Job("`audit`", ["audit", sheet], lambda store: store.audit(sheet), get("audit", precision=0.9)),
        # Through HTTP this replaces the filled sheet, so it comes after the audit.
        Job("`sample`", ["sample"], lambda store: store.sample(), get("audit", {"action": "draw", "n": 200})),
        Job("`report`", ["report"], lambda store: store.report(), get("download", what="report")),
        Job(
            "`evaluate`",
            ["evaluate", results, "--truth", truth],
            lambda _: package.evaluate(results, truth),
            needs_store=False,
        ),
        Job("`info`", ["info"], lambda store: store.info(), get("status")),
        Job("`verify`", ["verify"], lambda store: store.verify()),
        Job("`move`", ["move", "--to", corpus / "moved", "--force"]),
    ]


@dataclass(frozen=True)
class Timer:
    bench: Bench
    corpus: Corpus
    package: Any
    # Of a server that runs on the unchanged store.
    client: Client

    @contextmanager
    def store_for(self, job: Job) -> Iterator[Path]:
        with self.bench.folder() as folder:
            if job.changes_store:
                yield copy_store(self.corpus / "store", folder / "store")
            else:
                yield self.corpus / "store" if job.needs_store else folder / "store"

    def command_line(self, job: Job) -> float:
        with self.store_for(job) as store:
            place = [] if job.arguments[0] in ("apply", "evaluate") else ["--store", store]
            workers = [] if job.arguments[0] == "evaluate" else ["--workers", THREADS]
            command = words([self.bench.binary, *job.arguments, *place, *workers])
            return timed(subprocess.run, command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def python(self, job: Job) -> float | None:
        with self.store_for(job) as store:
            return job.python and timed(job.python, self.package.Store(store, workers=THREADS, progress=False))

    def http(self, job: Job) -> float | None:
        if job.http is None:
            return None
        with self.store_for(job) as store, ExitStack() as stack:
            client = stack.enter_context(serving(self.bench, "--store", store)) if job.changes_store else self.client
            client.ask("status")
            return timed(job.http, client)

    def cells(self, job: Job) -> Row:
        cells = []
        for interface in (self.command_line, self.python, self.http):
            first = interface(job)
            if first is None:
                cells.append("")
                continue
            more = [interface(job) or 0 for _ in range(1, ROUNDS if first < LONG_SECONDS else 1)]
            cells.append(f"{1000 * statistics.median([first, *more]):,.0f}")
        return cells


def measure(bench: Bench, corpus: Corpus, package: Any) -> dict[str, Row]:
    point = prepare(bench, corpus)[0]
    with serving(bench, "--store", corpus / "store") as client:
        timer = Timer(bench, corpus, package, client)
        jobs = changing_jobs(corpus, point) + reading_jobs(corpus, point["id"], package)
        return {job.name: timer.cells(job) for job in jobs}


def run(binary: Path, scratch: Path, scale: float, data: Path) -> str:
    bench = Bench(binary, scratch, scale)
    package = python_package(bench)
    warnings.simplefilter("ignore", package.InforegWarning)
    small, large = measure(bench, clauses(bench, data), package), measure(bench, rust_pages(bench), package)
    header = ["Milliseconds", "Small: command line", "Python", "HTTP", "Large: command line", "Python", "HTTP"]
    return table(header, [[name, *small[name], *large[name]] for name in small])
