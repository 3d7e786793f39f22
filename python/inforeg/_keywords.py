"""Turns a method's keywords into a command's flags by their types, so that a new flag needs no code here."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from . import _core
from ._command import Command, LostInputError
from ._values import is_missing, is_path, json_lines, spelt

if TYPE_CHECKING:
    import pyarrow

# For these, a mapping gives labels by id. For any other keyword it stands for NAME=VALUE.
LABELS = {"labels", "add_labels", "truth"}


def add_keywords(command: Command, keywords: Mapping[str, Any]) -> None:
    for name, value in keywords.items():
        if name == "settings":
            command.settings(value)
        elif name in LABELS and is_keyed(value):
            command.flag(name, command.source(name, json_lines(label_rows(value))))
        elif name == "classes" and (is_keyed(value) or isinstance(value, list | tuple | set)):
            command.flag(name, command.source(name, json_lines(class_rows(value))))
        elif isinstance(value, Mapping):
            for key, items in value.items():
                command.flag(name, [f"{key}={argument(command, name, item)}" for item in listed(items)])
        else:
            command.flag(name, [argument(command, name, item) for item in listed(value)])


def add_inputs(command: Command, name: str, inputs: Any) -> None:
    """Adds positional inputs: a path, a data frame, or a list of those."""
    for item in listed(inputs):
        command.positional(os.fspath(item) if is_path(item) else frame_path(command, name, item))


def argument(command: Command, name: str, value: Any) -> Any:
    if is_path(value):
        return os.fspath(value)
    if hasattr(value, "__arrow_c_stream__"):
        return frame_path(command, name, value)
    if isinstance(value, Mapping | list | tuple | set) or getattr(value, "ndim", 0) > 0:
        raise ValueError(
            f"{name} must be a path, a data frame or a plain value, not of the type {type(value).__name__}"
        )
    return value


def listed(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def is_keyed(value: Any) -> bool:
    """Whether it is a mapping, or a pandas column with its index."""
    return isinstance(value, Mapping) or (getattr(value, "ndim", None) == 1 and hasattr(value, "items"))


def label_rows(labels: Any) -> Iterator[dict[str, str]]:
    for point, value in labels.items():
        is_several = isinstance(value, list | tuple | set | frozenset) or getattr(value, "ndim", 0) > 0
        for label in value if is_several else [value]:
            if not is_missing(label):
                yield {"id": spelt(point), "label": spelt(label)}


def class_rows(classes: Any) -> Iterator[dict[str, str]]:
    """From a mapping of each class to its description, or from their names alone."""
    pairs = classes.items() if is_keyed(classes) else ((name, None) for name in classes)
    for name, description in pairs:
        yield {"label": spelt(name), "description": "" if is_missing(description) else str(description)}


def import_pyarrow() -> Any:
    try:
        import pyarrow.parquet
    except ImportError as fault:
        raise ImportError("tables in memory need pyarrow: pip install pyarrow") from fault
    return pyarrow


def arrow_table(frame: Any, keeps_index: bool = False) -> pyarrow.Table:
    """A pandas index becomes a column if it has a name, or with `keeps_index`."""
    pyarrow = import_pyarrow()
    try:
        if isinstance(frame, _core.Table):
            # `pyarrow.table` would import pandas, which takes longer than most commands.
            return pyarrow.RecordBatchReader.from_stream(frame).read_all()
        if not hasattr(frame, "reset_index"):
            return pyarrow.table(frame)
        is_named = any(name is not None for name in frame.index.names)
        return pyarrow.Table.from_pandas(frame, preserve_index=keeps_index or is_named)
    except pyarrow.ArrowException as fault:
        raise ValueError(f"the data frame cannot be read: {'; '.join(map(str, fault.args))}") from fault


def frame_path(command: Command, name: str, frame: Any) -> str:
    """Parquet keeps each column's type, so a data frame is read exactly as its file would be."""
    if not hasattr(frame, "__arrow_c_stream__") or getattr(frame, "ndim", 2) != 2:
        raise ValueError(f"{name} must be a path or a data frame, not of the type {type(frame).__name__}")
    # A table of attributes often has its ids in the index.
    table = arrow_table(frame, keeps_index=name == "attributes")
    path = command.scratch(name)
    # Small pages can be decoded within any memory budget, also where each row is a long document.
    import_pyarrow().parquet.write_table(table, path, row_group_size=1 << 16, write_batch_size=16)
    return str(path)


def labelled(command: Command, documents: Any, keywords: dict[str, Any]) -> pyarrow.Table | None:
    """Runs `apply`, whose output has the documents' own columns and can be of any size."""
    add_inputs(command, "documents", documents)
    if keywords.get("output") is not None:
        add_keywords(command, keywords)
        command.run()
        return None
    parquet = import_pyarrow().parquet
    path = command.scratch("labelled.parquet")
    add_keywords(command, {**keywords, "output": path})
    try:
        command.run()
    except LostInputError as lost:
        lost.table = parquet.ParquetFile(path).read()
        raise
    # `read_table` would import pandas, which takes most of a second.
    return parquet.ParquetFile(path).read()
