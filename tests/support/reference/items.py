"""Item response functions by model name.

A function takes the linear predictor `z` = a'theta by node, the item's possible `scores` in increasing
order, the intercepts `d` of all but the lowest score, and the lower asymptote `c`. It returns the
probabilities by possible score and node. Derivatives are taken by complex steps, so it must accept
complex arguments: `softmax` does, and `expit` does not.
"""

import numpy as np
from scipy.special import softmax


def compute_logistic_pair(logits):
    """Return 1 - logistic(logits) and logistic(logits), each with full relative precision."""
    return softmax([0 * logits, logits], axis=0)


def compute_dichotomous_probabilities(z, scores, d, c):
    """P(y = 1) = c + (1 - c) logistic(z + d) (Birnbaum, 1968)."""
    incorrect, correct = compute_logistic_pair(z + d[0])
    return np.array([(1 - c) * incorrect, c + (1 - c) * correct])


def compute_partial_credit_probabilities(z, scores, d, c):
    """P(y = k) is proportional to exp(k z + d_k) (Muraki, 1992)."""
    return softmax(np.outer(scores, z) + np.append(0, d)[:, None], axis=0)


def compute_graded_probabilities(z, scores, d, c):
    """P(y >= k) = logistic(z + d_k) (Samejima, 1969). Each difference is taken in its smaller tail."""
    below, at_least = compute_logistic_pair(z + d[:, None])
    from_above = -np.diff(at_least, axis=0, prepend=1, append=0)
    from_below = np.diff(below, axis=0, prepend=0, append=1)
    return np.where(np.vstack([at_least.real, np.zeros(len(z))]) > 0.5, from_below, from_above)


RESPONSE_FUNCTIONS = {
    "rasch": compute_partial_credit_probabilities,
    "2pl": compute_dichotomous_probabilities,
    "3pl": compute_dichotomous_probabilities,
    "gpcm": compute_partial_credit_probabilities,
    "graded": compute_graded_probabilities,
}


def compute_correct_probability(logits, c=0.0):
    """Return the 3PL probability of a correct response, for `logits` of any shape."""
    return compute_dichotomous_probabilities(logits, [0, 1], [0], c)[1]
