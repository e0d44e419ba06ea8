"""A CP decomposition by alternating least squares: python cp_decomposition.py [TENSOR.tns RANK]

Tenon does the products with the sparse tensor, and NumPy the small solves.
"""

import string
import sys
from typing import Any

import numpy as np
import tenon


def decompose(tensor: tenon.Tensor, rank: int, sweeps: int = 50) -> tuple[list[Any], float]:
    """Gives a factor for each dimension, and the share of the tensor's norm that they fit."""
    labels = string.ascii_uppercase[: tensor.ndim]
    random = np.random.default_rng(0)
    factors = [random.random((size, rank)) for size in tensor.shape]
    for _ in range(sweeps):
        for mode, label in enumerate(labels):
            others = [factor for other, factor in enumerate(factors) if other != mode]
            subscripts = ",".join([labels, *(f"{other}r" for other in labels if other != label)])
            mttkrp = tenon.einsum(f"{subscripts}->{label}r", tensor, *others)
            gram = np.prod([factor.T @ factor for factor in others], axis=0)
            factors[mode] = mttkrp @ np.linalg.pinv(gram)

    squared = np.square(tensor.entries()[0]).sum()
    fitted = (gram * (factors[-1].T @ factors[-1])).sum()
    error = max(squared - 2 * (mttkrp * factors[-1]).sum() + fitted, 0)
    return factors, 1 - np.sqrt(error / squared)


def made_up(rank: int) -> tenon.Tensor:
    """A sum of `rank` sparse outer products."""
    random = np.random.default_rng(1)
    parts = [random.random((n, rank)) * (random.random((n, rank)) < 0.1) for n in (200, 150, 100)]
    return tenon.tensor(np.einsum("ir,jr,kr->ijk", *parts), "CSF")


def main() -> None:
    rank = int(sys.argv[2]) if len(sys.argv) > 2 else 4
    tensor = tenon.read(sys.argv[1]) if len(sys.argv) > 1 else made_up(rank)
    print(f"{tensor}: rank {rank} fits {decompose(tensor, rank)[1]:.1%}")


if __name__ == "__main__":
    main()
