# mypy: disable-error-code="import-untyped, import-not-found"
"""`small_jobs.py text|graph INPUT LABELS RESULTS` labels a file, and prints the seconds that it took after its imports.

Texts go through tf-idf and `LinearSVC`, and edges through scikit-network's diffusion.
"""

import sys
import time

import numpy as np
import pandas
import scipy.sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC
from sknetwork.classification import DiffusionClassifier


def label_texts(path: str, given: pandas.DataFrame) -> pandas.DataFrame:
    posts = pandas.read_json(path, lines=True, dtype=False)
    texts = posts["title"].fillna("") + " " + posts["text"] if "title" in posts else posts["text"]
    rows = TfidfVectorizer(sublinear_tf=True).fit_transform(texts)
    classifier = LinearSVC().fit(rows[pandas.Index(posts["id"]).get_indexer(given["id"])], given["label"])
    return pandas.DataFrame({"id": posts["id"], "label": classifier.predict(rows)})


def label_nodes(path: str, given: pandas.DataFrame) -> pandas.DataFrame:
    ends, ids = pandas.factorize(pandas.read_csv(path, sep="\t", dtype=str).to_numpy().ravel())
    edges = scipy.sparse.csr_matrix((np.ones(len(ends) // 2), (ends[::2], ends[1::2])), shape=(len(ids), len(ids)))
    codes, classes = pandas.factorize(given["label"])
    seeds = dict(zip(pandas.Index(ids).get_indexer(given["id"]), codes, strict=True))
    found = DiffusionClassifier().fit(edges + edges.T, labels=seeds).labels_
    return pandas.DataFrame({"id": ids, "label": classes[found]})


def main(kind: str, path: str, labels: str, results: str) -> None:
    start = time.perf_counter()
    label = label_texts if kind == "text" else label_nodes
    label(path, pandas.read_csv(labels, sep="\t", dtype=str)).to_csv(results, sep="\t", index=False)
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main(*sys.argv[1:])
