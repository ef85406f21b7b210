"""The formula of coefficient alpha, and its confidence interval."""

import math

from rgfast.base.numeric import Z_95, Floats


def compute_alpha(cov: Floats) -> float:
    """Compute alpha from the items' covariance matrix."""
    return compute_alpha_from_variances(len(cov), float(cov.trace()), float(cov.sum()))


def compute_alpha_from_variances(item_count: int, item_variance_sum: float, total_variance: float) -> float:
    """Compute alpha, which is NaN for a single item or a sum score without variance."""
    is_defined = item_count > 1 and total_variance > 1e-12 * item_variance_sum
    return (
        item_count / (item_count - 1) * (1 - item_variance_sum / total_variance) if is_defined else math.nan
    )


def compute_alpha_interval(alpha: float, se: float) -> tuple[float, float]:
    """Compute a 95% interval on the log(1 - alpha) scale, where the estimate is approximately normal."""
    factor = math.exp(Z_95 * se / (1 - alpha)) if alpha < 1 else math.nan
    return 1 - (1 - alpha) * factor, 1 - (1 - alpha) / factor
