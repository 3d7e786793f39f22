"""A store on disk, for data of any size. Each method is the command of the same name."""

from __future__ import annotations

import html
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from ._command import Command, Reply, toml_value
from ._keywords import add_inputs, add_keywords, arrow_table, labelled
from ._model import Model
from ._values import StrPath, is_path, json_lines, spelt

if TYPE_CHECKING:
    import pyarrow


@dataclass
class Report:
    """A page of HTML, which a notebook shows."""

    html: str

    def save(self, path: StrPath) -> None:
        Path(path).write_text(self.html, encoding="utf-8")

    def __repr__(self) -> str:
        return f"<Report of {len(self.html):,} characters>"

    def _repr_html_(self) -> str:
        # The frame keeps the page's styles apart from the notebook's.
        return f'<iframe sandbox srcdoc="{html.escape(self.html)}" style="width:100%;height:40em;border:0"></iframe>'


class Store:
    """The store in the folder `path`.

    A method's keywords are its command's flags, as in ``min_confidence=0.9``, and `settings` is a mapping for `--set`.
    An input is a path, a pandas, Polars or Arrow table with the columns that a file would have, or a list of those.
    A mapping gives `labels` by id, or other inputs by their families' names. Results are Arrow tables, unless `output`
    names a file for them.
    """

    def __init__(
        self,
        path: StrPath,
        *,
        workers: int | None = None,
        memory: int | str | None = None,
        progress: bool | None = None,
    ) -> None:
        self.path = Path(path)
        self.workers = workers
        self.memory = memory
        self.progress = progress

    def __repr__(self) -> str:
        return f"Store({str(self.path)!r})"

    def build(self, pages: Any = None, **options: Any) -> Self:
        """Reads the inputs, in place of the points that the store held. Its labels stay."""
        self._run("build", options, pages)
        return self

    def solve(self, labels: Any = None, **options: Any) -> dict[str, Any]:
        """Labels every point, and returns the summary. `results` gives the labels."""
        return self._run("solve", {"labels": labels, "output": os.devnull, **options}).value

    def tune(self, labels: Any = None, **options: Any) -> dict[str, Any]:
        """Searches for the config with the fewest held-back errors, and leaves the store as it is.

        `search` maps keys to the values to try. The result has the `trials`, and the best `settings` for `solve`.
        """
        if isinstance(search := options.get("search"), Mapping):
            options["search"] = [f"{key}={','.join(map(toml_value, values))}" for key, values in search.items()]
        return self._run("tune", {"labels": labels, **options}).value

    def update(self, pages: Any = None, *, remove: Any = None, **options: Any) -> dict[str, Any]:
        """Adds, replaces or removes points and labels, and returns the summary. `remove` is a path, or the ids.

        After a `dry_run`, the summary's `changes` is a table of the labels that would change.
        """
        with self._command("update") as command:
            if remove is not None and not is_path(remove) and not hasattr(remove, "columns"):
                ids = remove.to_pylist() if hasattr(remove, "to_pylist") else remove
                remove = command.source("remove", json_lines({"id": spelt(point)} for point in ids))
            add_inputs(command, "pages", pages)
            add_keywords(command, {"remove": remove, **options})
            reply = command.run()
        return reply.value if reply.table is None else {**reply.value, "changes": table_of(reply)}

    def results(self, **options: Any) -> pyarrow.Table | None:
        """The current results, as `inforeg export` writes them."""
        return table_of(self._run("export", options))

    def predict(self, pages: Any = None, **options: Any) -> pyarrow.Table | None:
        """Labels new points, and leaves the store as it is."""
        return table_of(self._run("predict", options, pages))

    def apply(self, documents: Any, **options: Any) -> pyarrow.Table | None:
        """The documents again, in their order and with all their columns, and with label, confidence and status."""
        with self._command("apply") as command:
            return labelled(command, documents, options)

    def model(self, output: StrPath | None = None, **options: Any) -> Model:
        """The model that labels unseen documents as the store would. With `output`, it is also written to that file."""
        with self._command("model") as command:
            path = command.scratch("the model") if output is None else output
            add_keywords(command, {"output": path, **options})
            command.run()
            return Model(path, workers=self.workers)

    def explain(self, point: str | int, **options: Any) -> dict[str, Any]:
        """What speaks for and against a point's label."""
        return self._run("explain", options, words=[point]).value

    def explore(self, clusters: int | None = None, **options: Any) -> dict[str, Any]:
        """The `clusters` of the store, each with its size, words and examples. It needs no labels."""
        return self._run("explore", {"clusters": clusters, **options}).value

    def search(self, words: str | Iterable[str], count: int = 20, **options: Any) -> pyarrow.Table | None:
        """The best matches of some words, with the columns of `suggest`. It needs no labels."""
        return table_of(self._run("search", {"count": count, **options}, words=flattened([words])))

    def suggest(self, count: int = 20, **options: Any) -> pyarrow.Table | None:
        """The points most worth labelling next. With its `label` column filled in, the table serves as `add_labels`."""
        return table_of(self._run("suggest", {"count": count, **options}))

    def neighbours(self, ids: Any = (), **options: Any) -> pyarrow.Table | None:
        """The nearest neighbours of these points, or of all that have a vector."""
        return table_of(self._run("neighbours", options, words=flattened([ids])))

    def labels(self, action: str = "list", *arguments: Any, **options: Any) -> Any:
        """The given labels, as a table: ``labels()``, ``labels("disputed")``, or with their documents
        ``labels("examples")``, which serves as the `examples` of another store.

        ``labels("rename", old, new)``, ``labels("remove", ids)`` and ``labels("undo")`` return the summary.
        """
        reply = self._run(f"labels {action}", options, words=flattened(arguments))
        return reply.value if reply.table is None else table_of(reply)

    def sample(self, count: int = 200, **options: Any) -> pyarrow.Table | None:
        """A random sheet of points. With its `label` column filled in, it serves for `audit`."""
        return table_of(self._run("sample", {"count": count, **options}))

    def audit(self, sheet: Any, **options: Any) -> dict[str, Any]:
        """The accuracy, and each class's precision, recall and size, with intervals, from a filled sheet of `sample`."""
        with self._command("audit") as command:
            add_inputs(command, "sheet", sheet)
            add_keywords(command, options)
            return command.run().value

    def report(self, **options: Any) -> Report:
        page = self._run("report", options).value
        return Report(Path(options["output"]).read_text(encoding="utf-8") if page is None else page)

    def info(self, **options: Any) -> dict[str, Any]:
        return self._run("info", options).value

    def verify(self, **options: Any) -> dict[str, Any]:
        """Compares every checksum, and raises RuntimeError if the store is damaged."""
        return self._run("verify", options).value

    def compact(self, **options: Any) -> dict[str, Any]:
        """Merges the changes of updates into the store. No result changes."""
        return self._run("compact", options).value

    def _command(self, name: str) -> Command:
        command = Command(*name.split(), progress=self.progress)
        command.flags(store=self.path, workers=self.workers, memory=self.memory)
        return command

    def _run(self, name: str, options: Mapping[str, Any], pages: Any = None, words: Iterable[Any] = ()) -> Reply:
        with self._command(name) as command:
            add_inputs(command, "pages", pages)
            for word in words:
                command.positional(spelt(word))
            add_keywords(command, options)
            return command.run()


def evaluate(results: Any, truth: Any, **options: Any) -> dict[str, Any]:
    """Compares results with the true labels. Each is a path or a data frame, and `truth` may be a mapping by id."""
    with Command("evaluate") as command:
        add_inputs(command, "results", results)
        add_keywords(command, {"truth": truth, **options})
        return command.run().value


def table_of(reply: Reply) -> pyarrow.Table | None:
    return None if reply.table is None else arrow_table(reply.table)


def flattened(values: Iterable[Any]) -> list[Any]:
    """Single values, and the items of lists and columns."""
    items: list[Any] = []
    for value in values:
        if hasattr(value, "to_pylist"):
            value = value.to_pylist()
        is_single = isinstance(value, str | bytes) or not isinstance(value, Iterable)
        items.extend([value] if is_single else value)
    return items
