"""A set's texts, and their vectors from sentence-transformers, for the peers of `--encoder`."""

import gzip
import json
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.preprocessing import normalize

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
# As many as inforeg reads.
MOST_TOKENS = 128


def read_texts(folder: Path) -> dict[str, str]:
    with gzip.open(folder / "posts.jsonl.gz", "rt", encoding="utf-8") as lines:
        posts = [json.loads(line) for line in lines]
    return {post["id"]: f"{post['title']}. {post['text']}" if post.get("title") else post["text"] for post in posts}


def load_model() -> Any:
    # This takes seconds, and is not needed once the vectors are kept.
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(MODEL, device="cpu")
    model.max_seq_length = MOST_TOKENS
    return model


@cache
def quick_model() -> Any:
    """In bfloat16 it takes a third of the time, and its vectors have a cosine of 0.998 with the exact ones."""
    return load_model().bfloat16()


def encode(texts: list[str]) -> Any:
    return normalize(quick_model().encode([text[:4096] for text in texts], batch_size=8))


def kept_vectors(folder: Path, out: Path) -> Any:
    """A row for each of `read_texts(folder)`. They are kept in `out`."""
    path = out / "encoder" / "vectors" / f"{folder.name}.npy"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, encode(list(read_texts(folder).values())))
    return np.load(path)
