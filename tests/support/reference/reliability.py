"""Coefficients alpha and omega."""

import numpy as np
from scipy import optimize, stats


def compute_alpha(y):
    observed_mask, centered = ~np.isnan(y), np.nan_to_num(y - np.nanmean(y, axis=0))
    covariance = centered.T @ centered / (1.0 * observed_mask.T @ observed_mask - 1)
    return y.shape[1] / (y.shape[1] - 1) * (1 - np.trace(covariance) / covariance.sum())


def compute_three_item_omega(y):
    """Compute omega for 3 items. The one-factor model is just identified, so it needs no weight matrix."""
    scores = [np.unique(column[~np.isnan(column)]) for column in y.T]
    thresholds = [
        stats.norm.ppf([(column <= score).sum() / np.isfinite(column).sum() for score in categories[:-1]])
        for column, categories in zip(y.T, scores, strict=True)
    ]
    x, weights = np.polynomial.hermite_e.hermegauss(150)

    def compute_joint_probabilities(j, k, r):
        """Return the joint probabilities of items j and k, which are independent given a common factor."""
        first, second = (
            np.diff(
                stats.norm.cdf(thresholds[item], loading * x[:, None], np.sqrt(1 - abs(r))),
                prepend=0,
                append=1,
            )
            for item, loading in ((j, np.sqrt(abs(r))), (k, np.sign(r) * np.sqrt(abs(r))))
        )
        return (first.T * weights) @ second / weights.sum()

    def compute_covariance(j, k, r):
        return (
            scores[j]
            @ (compute_joint_probabilities(j, k, r) - compute_joint_probabilities(j, k, 0))
            @ scores[k]
        )

    def estimate_polychoric(j, k):
        counts = 1.0 * (y[:, [j]] == scores[j]).T @ (y[:, [k]] == scores[k])
        return optimize.brentq(
            lambda r: (
                counts
                * np.log(
                    compute_joint_probabilities(j, k, r + 1e-5) / compute_joint_probabilities(j, k, r - 1e-5)
                )
            ).sum(),
            -0.5,
            0.85,
        )

    r01, r02, r12 = estimate_polychoric(0, 1), estimate_polychoric(0, 2), estimate_polychoric(1, 2)
    loadings = np.sqrt([r01 * r02 / r12, r01 * r12 / r02, r02 * r12 / r01])
    true_variance = sum(
        compute_covariance(j, k, loadings[j] * loadings[k]) for j in range(3) for k in range(3)
    )
    covariance_sum = (
        compute_covariance(0, 1, r01) + compute_covariance(0, 2, r02) + compute_covariance(1, 2, r12)
    )
    return true_variance / (np.nanvar(y, axis=0).sum() + 2 * covariance_sum)
