"""Derivatives by central differences."""

from itertools import combinations

import numpy as np


def compute_jacobian(function, x, step=1e-5):
    """Return the derivatives of `function`, with the element of `x` as the first axis."""
    return np.array([(function(x + step * e) - function(x - step * e)) / (2 * step) for e in np.eye(len(x))])


def compute_hessian(function, x, step=2e-3):
    """Approximate the Hessian by second differences along each axis and each pair of axes."""
    center_value, steps = function(x), step * np.eye(len(x))

    def compute_second_difference(direction):
        return (function(x + direction) + function(x - direction) - 2 * center_value) / step**2

    hessian = np.diag([compute_second_difference(direction) for direction in steps])
    for p, q in combinations(range(len(x)), 2):
        pair_difference = compute_second_difference(steps[p] + steps[q])
        hessian[p, q] = hessian[q, p] = (pair_difference - hessian[p, p] - hessian[q, q]) / 2
    return hessian
