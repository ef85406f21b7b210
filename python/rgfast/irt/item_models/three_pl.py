"""The three-parameter logistic model (Birnbaum, 1968)."""


class ThreePl:
    """P(y = 1) = c + (1 - c) logistic(a theta + d), and b = -d / a."""

    name = "3pl"
    polytomous_family = None
    has_unit_slopes = False
    has_lower_asymptote = True
