"""The generalised partial credit model (Muraki, 1992)."""


class GeneralizedPartialCredit:
    """P(y = k) is proportional to exp(k a theta + d_k), with d_0 = 0, and b_k = -(d_k - d_(k-1)) / a."""

    name = "gpcm"
    polytomous_family = "partial_credit"
    has_unit_slopes = False
    has_lower_asymptote = False
