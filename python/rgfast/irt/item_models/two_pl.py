"""The two-parameter logistic model (Birnbaum, 1968)."""


class TwoPl:
    """P(y = 1) = logistic(a theta + d), and b = -d / a."""

    name = "2pl"
    polytomous_family = None
    has_unit_slopes = False
    has_lower_asymptote = False
