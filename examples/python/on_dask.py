"""Batch inference and a row-partitioned sparse product on Dask. Needs `distributed` and SciPy.

Models and kernels travel as their source, so each worker compiles for its own CPU, once.
"""

from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
import tenon
from distributed import Client, LocalCluster
from numpy.typing import NDArray

DIGITS = Path(__file__).parents[1] / "digits"


def classify(client: Client, model: tenon.Model, pixels: NDArray[Any]) -> NDArray[Any]:
    batches = np.array_split(pixels, 4)
    parts = [client.submit(lambda model, x: model(x)[0], model, batch) for batch in batches]
    return np.concatenate(client.gather(parts))


def multiply(client: Client, matrix: Any, x: NDArray[Any], rows: int = 500) -> NDArray[Any]:
    spmv = tenon.kernel("y[i] = A[i,j] * x[j]", formats={"y": "Dense"})
    blocks = [matrix[first : first + rows] for first in range(0, matrix.shape[0], rows)]
    parts = [client.submit(lambda f, block, x: f(A=block, x=x), spmv, block, x) for block in blocks]
    return np.concatenate(client.gather(parts))


def main() -> None:
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster) as client:
        model = tenon.compile(DIGITS / "digits.onnx", threads=1)
        print("digits:", *classify(client, model, np.load(DIGITS / "samples.npy")))

        matrix = scipy.sparse.random_array((2000, 2000), density=0.01, format="csr", random_state=0)
        x = np.linspace(0, 1, 2000)
        print(
            "largest difference from SciPy:", np.abs(multiply(client, matrix, x) - matrix @ x).max()
        )


if __name__ == "__main__":
    main()
