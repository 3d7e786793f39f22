# mypy: disable-error-code="import-untyped, import-not-found"
"""`products.py TABLE FOLDER THREADS` times the two f32 products of a sweep.

For each number of classes on standard input, it prints a line of JSON.
Each library gets the faster of its two ways to multiply by the transpose. The graph is left in FOLDER as two arrays.
"""

import json
import statistics
import sys
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import graphblas
import numpy as np
import pandas
import scipy.sparse

TRIES = 3
# The rows of a generated table all have the same length.
ROW = np.dtype([("p", "S1"), ("point", "u8"), ("r", "S2"), ("region", "u8"), ("end", "S1")])


def read(table: Path) -> Any:
    """Regions are numbered in the order of their ids, which say nothing of their sizes."""
    with table.open("rb") as file:
        file.readline()
        rows = np.fromfile(file, dtype=ROW)
    if (rows["end"] != b"\n").any():
        raise ValueError(f"{table} is not as `inforeg generate memberships` writes it")
    points = pandas.factorize(np.ascontiguousarray(rows["point"]))[0].astype(np.int32)
    regions = pandas.factorize(np.ascontiguousarray(rows["region"]), sort=True)[0].astype(np.int32)
    return scipy.sparse.csr_array((np.ones(len(rows), np.float32), (points, regions)))


def median(work: Callable[[], object]) -> float:
    return statistics.median(timeit.repeat(work, number=1, repeat=TRIES))


def both_products(multiply: Callable[[Any, Any], Any], matrices: list[Any], regions: Any) -> float:
    matrix, *transposes = matrices
    points = multiply(matrix, regions)
    back = min(median(lambda transpose=transpose: multiply(transpose, points)) for transpose in transposes)  # type: ignore[misc]
    return median(lambda: multiply(matrix, regions)) + back


def accumulate(matrix: Any, dense: Any) -> Any:
    """Adding to a full matrix takes GraphBLAS's fastest path."""
    result = graphblas.Matrix.ss.import_fullr(np.zeros((matrix.nrows, dense.ncols), np.float32), take_ownership=True)
    result(graphblas.binary.plus) << graphblas.semiring.plus_second(matrix @ dense)
    return result.wait()


def main(table: Path, folder: Path, threads: int) -> None:
    matrix = read(table)
    matrix.indptr.astype(np.uint32).tofile(folder / "starts")
    matrix.indices.astype(np.uint32).tofile(folder / "regions")
    transposed = matrix.T.tocsr()
    graphblas.ss.config["nthreads"] = threads
    forward, backward = graphblas.io.from_scipy_sparse(matrix), graphblas.io.from_scipy_sparse(transposed)
    for classes in map(int, sys.stdin):
        regions = np.random.default_rng(1).random((matrix.shape[1], classes), np.float32)
        full = graphblas.Matrix.ss.import_fullr(regions)
        seconds = {
            "SciPy": both_products(lambda sparse, dense: sparse @ dense, [matrix, matrix.T, transposed], regions),
            "python-graphblas": both_products(accumulate, [forward, forward.T, backward], full),
        }
        print(json.dumps(seconds), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
