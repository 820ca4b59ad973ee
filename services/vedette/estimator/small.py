"""Linear algebra for matrices so small that a call into LAPACK would cost more than the sums."""

import math

import numpy as np

from vedette.arrays import Array
from vedette.jit import kernel


@kernel
def invert(A: Array) -> float:
    """Inverts a symmetric positive definite matrix in place, by Gauss-Jordan elimination.

    Returns the log of its determinant, or NaN if it is not positive definite.
    """
    n, determinant = len(A), 1.0
    for k in range(n):
        pivot = A[k, k]
        if not pivot > 0.0:
            return np.nan
        determinant *= pivot
        A[k, k] = 1.0
        for j in range(n):
            A[k, j] /= pivot
        for i in range(n):
            if i != k:
                factor, A[i, k] = A[i, k], 0.0
                for j in range(n):
                    A[i, j] -= factor * A[k, j]
    return math.log(determinant)


@kernel
def distance2(S: Array, y: Array, n: int) -> tuple[float, float]:
    """y' S^-1 y and log det S over the first n rows. Overwrites both."""
    total, determinant = 0.0, 1.0
    for k in range(n):
        total += y[k] * y[k] / S[k, k]
        determinant *= S[k, k]
        for i in range(k + 1, n):
            factor = S[i, k] / S[k, k]
            y[i] -= factor * y[k]
            for j in range(k + 1, i + 1):
                S[i, j] -= factor * S[j, k]
    return total, math.log(determinant)


@kernel
def norm(a: float, b: float, c: float) -> float:
    return math.sqrt(a * a + b * b + c * c)


@kernel
def clear(A: Array) -> None:
    """This and the next two are of the leading three rows and columns: those of position."""
    for i in range(3):
        A[i, 0] = A[i, 1] = A[i, 2] = 0.0


@kernel
def add(A: Array, B: Array, times: float) -> None:
    for i in range(3):
        for j in range(3):
            A[i, j] += times * B[i, j]


@kernel
def trace(A: Array) -> float:
    return float(A[0, 0] + A[1, 1] + A[2, 2])
