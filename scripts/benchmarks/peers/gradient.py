# mypy: disable-error-code="import-untyped"
"""`gradient.py VECTORS CLASSES THREADS` times the gradient of the information regularizer in f32, and prints JSON.

The vectors are in memory, and count as centred and scaled. The labels' few rows are left out.
"""

import json
import statistics
import sys
import timeit
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from scipy.special import softmax
from threadpoolctl import threadpool_limits

TRIES = 3
BLOCKS = (4096, 16_384, 65_536)


def gradient(vectors: Any, weights: Any) -> Any:
    """Classes are rows, which lets NumPy reduce over them at full speed."""
    products = weights @ weights.T
    distances = np.diag(products) + np.diag(products)[:, None] - 2 * products
    probabilities = softmax(weights @ vectors.T, axis=0)
    pulls = distances @ probabilities
    pulls -= np.einsum("kn,kn->n", pulls, probabilities)
    pulls *= probabilities
    overlaps = probabilities @ probabilities.T
    return pulls @ vectors + 2 * (overlaps.sum(axis=1)[:, None] * weights - overlaps @ weights)


def main() -> None:
    vectors, classes, threads = np.load(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
    weights = np.random.default_rng(1).standard_normal((classes, vectors.shape[1]), dtype=np.float32) / 4

    def in_blocks(part: Any, size: int) -> Any:
        return sum(gradient(part[first : first + size], weights) for first in range(0, len(part), size))

    def seconds(work: Any) -> float:
        return statistics.median(timeit.repeat(work, number=1, repeat=TRIES))

    with threadpool_limits(threads):
        whole = seconds(lambda: gradient(vectors, weights))
    parts = np.array_split(vectors, threads)
    with threadpool_limits(1), ThreadPoolExecutor(threads) as pool:
        blocked = min(seconds(lambda size=size: sum(pool.map(in_blocks, parts, [size] * threads))) for size in BLOCKS)
    print(json.dumps({"whole": whole, "blocked": blocked}))


if __name__ == "__main__":
    main()
