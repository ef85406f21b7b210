"""The graded response model (Samejima, 1969)."""


class Graded:
    """P(y >= k) = logistic(a theta + d_k), with d_1 >= d_2 >= ..., and b_k = -d_k / a."""

    name = "graded"
    polytomous_family = "graded"
    has_unit_slopes = False
    has_lower_asymptote = False
