# mypy: disable-error-code="import-untyped, import-not-found"
"""`diffusion.py TABLE LABELS SWEEPS RESULTS` labels a table of memberships with pandas and scikit-network."""

import sys

import numpy as np
import pandas
import scipy.sparse
from sknetwork.classification import DiffusionClassifier


def main(table: str, labels: str, sweeps: str, results: str) -> None:
    rows = pandas.read_csv(table, sep="\t")
    points, ids = pandas.factorize(rows.pop("point"))
    regions, _ = pandas.factorize(rows.pop("region"))
    matrix = scipy.sparse.csr_matrix((np.ones(len(points), np.float32), (points, regions)))
    del points, regions
    given = pandas.read_csv(labels, sep="\t")
    codes, classes = pandas.factorize(given["label"])
    seeds = dict(zip(ids.get_indexer(given["id"]), codes, strict=True))
    found = DiffusionClassifier(n_iter=int(sweeps)).fit(matrix, labels_row=seeds).labels_row_
    pandas.DataFrame({"id": ids, "label": classes[found]}).to_csv(results, sep="\t", index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
