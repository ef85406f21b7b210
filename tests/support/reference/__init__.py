"""The NumPy reference implementation against which the tests check every IRT model.

It shares no code with rgfast, and reads results only through public attributes.

- `items`: the item response functions by model name. A new item model is one entry there.
- `model`: item and population parameters, and the likelihood given the traits.
- `posterior`: the marginal likelihood and the posterior, on a uniform product grid.
- `gradient`: the gradient of the marginal likelihood, for any parameterisation.
- `scores`: ML, MAP and WLE ability estimates.
- `fits`: checks of an `rg.Fit`.
- `reliability`: alpha and omega.
"""

from support.reference.differences import compute_hessian, compute_jacobian
from support.reference.fits import ReferenceFit, split_scores
from support.reference.gradient import Group, compute_log_likelihood_and_gradient
from support.reference.items import RESPONSE_FUNCTIONS, compute_correct_probability
from support.reference.model import Mixture, ReferenceModel
from support.reference.posterior import Posterior, count_nodes
from support.reference.reliability import compute_alpha, compute_three_item_omega
from support.reference.scores import (
    compute_map,
    compute_ml,
    compute_modal_score,
    compute_wle,
    interpolate_maximum,
)

__all__ = [
    "RESPONSE_FUNCTIONS",
    "Group",
    "Mixture",
    "Posterior",
    "ReferenceFit",
    "ReferenceModel",
    "compute_alpha",
    "compute_correct_probability",
    "compute_hessian",
    "compute_jacobian",
    "compute_log_likelihood_and_gradient",
    "compute_map",
    "compute_ml",
    "compute_modal_score",
    "compute_three_item_omega",
    "compute_wle",
    "count_nodes",
    "interpolate_maximum",
    "split_scores",
]
