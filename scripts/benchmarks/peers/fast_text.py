# mypy: disable-error-code="import-untyped, import-not-found"
"""Labels a corpus as curators do today: with fastText, and for a WARC with FastWARC and Resiliparse before it.

`fast_text.py train MODEL LABELS INPUT` learns from the labelled documents. `fast_text.py apply MODEL FOLDER INPUT...`
writes one output for each input, with a process for each core. `fast_text.py predict MODEL FOLDER INPUT...` is given
lines of words, and so leaves out all reading and cleaning.
"""

import json
import re
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import islice, repeat
from pathlib import Path
from typing import Any

import fasttext

PROCESSES = 2
BATCH = 1000
PREFIX = "__label__"
WORD = re.compile(r"\w+")


def documents(path: Path) -> Iterator[dict[str, Any]]:
    if path.suffix == ".parquet":
        import pyarrow.parquet

        for batch in pyarrow.parquet.ParquetFile(path).iter_batches(BATCH):
            yield from batch.to_pylist()
    elif ".warc" in path.suffixes:
        yield from pages(path)
    else:
        with path.open(encoding="utf-8") as lines:
            yield from map(json.loads, lines)


def pages(path: Path) -> Iterator[dict[str, Any]]:
    from fastwarc.warc import ArchiveIterator, WarcRecordType
    from resiliparse.extract.html2text import extract_plain_text
    from resiliparse.parse.encoding import bytes_to_str, detect_encoding

    with path.open("rb") as file:
        for record in ArchiveIterator(file, record_types=WarcRecordType.response):
            content = record.reader.read()
            html = bytes_to_str(content, record.http_charset or detect_encoding(content) or "utf-8")
            yield {"id": record.headers["WARC-Target-URI"], "text": extract_plain_text(html)}


def words(document: dict[str, Any]) -> str:
    return " ".join(WORD.findall(f"{document.get('title', '')} {document['text']}".lower()))


def train(model: Path, labels: Path, source: Path) -> None:
    given = dict(line.split("\t") for line in labels.read_text().splitlines()[1:])
    examples = model.with_suffix(".txt")
    lines = [f"{PREFIX}{given[row['id']]} {words(row)}\n" for row in documents(source) if row["id"] in given]
    examples.write_text("".join(lines), encoding="utf-8")
    # The default of five epochs learns next to nothing from a hundred examples.
    fasttext.train_supervised(str(examples), epoch=200, lr=1.0, thread=1, verbose=0).save_model(str(model))


def apply(model_path: Path, folder: Path, source: Path) -> None:
    """Keeps a document's fields, and of a page only its address."""
    model = fasttext.load_model(str(model_path))
    rows = documents(source)
    with (folder / f"{source.name.split('.')[0]}.jsonl").open("w", encoding="utf-8") as output:
        while batch := list(islice(rows, BATCH)):
            labels, chances = model.predict([words(row) for row in batch])
            for row, label, chance in zip(batch, labels, chances, strict=True):
                kept = {"id": row["id"]} if ".warc" in source.suffixes else row
                added = {"label": label[0].removeprefix(PREFIX), "confidence": float(chance[0])}
                output.write(json.dumps(kept | added) + "\n")


def predict(model_path: Path, folder: Path, source: Path) -> None:
    model = fasttext.load_model(str(model_path))
    with source.open(encoding="utf-8") as lines, (folder / source.name).open("w") as output:
        while batch := [line.rstrip("\n") for line in islice(lines, BATCH)]:
            output.writelines(f"{label[0]}\n" for label in model.predict(batch)[0])


def main(command: str, model: Path, place: Path, *inputs: Path) -> None:
    if command == "train":
        train(model, place, inputs[0])
        return
    place.mkdir()
    with ProcessPoolExecutor(PROCESSES) as pool:
        list(pool.map(apply if command == "apply" else predict, repeat(model), repeat(place), inputs))


if __name__ == "__main__":
    main(sys.argv[1], *map(Path, sys.argv[2:]))
