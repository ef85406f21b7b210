"""The Rasch model (Rasch, 1960) and the partial credit model (Masters, 1982)."""


class Rasch:
    """P(y = k) is proportional to exp(k theta + d_k), with d_0 = 0."""

    name = "rasch"
    polytomous_family = "partial_credit"
    has_unit_slopes = True
    has_lower_asymptote = False
