"""The result of `fit`: estimates, scores and diagnostics."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl
from numpy.typing import ArrayLike

from rgfast.base.display import Displayable, View
from rgfast.base.forks import require_polars_threads
from rgfast.base.numeric import Floats
from rgfast.data import Flags, ResponseData
from rgfast.data.dataset import Dataset
from rgfast.data.flags import wrap_flag_matrix
from rgfast.data.responses import wrap_dataset
from rgfast.errors import IdentificationError, InputError
from rgfast.inference.group_estimates import PlausibleValues
from rgfast.inference.plausible_values import draw_plausible_values
from rgfast.irt import diagnostics, result_tables
from rgfast.irt.estimation import OptimizerRecord
from rgfast.irt.forms import has_group_specific_forms
from rgfast.irt.populations import build_grouping
from rgfast.irt.priors import Priors
from rgfast.models.calibration import Calibration
from rgfast.models.fit_arguments import FitArguments
from rgfast.models.fitted_model import FittedModel
from rgfast.models.model_fitting import fit_model
from rgfast.models.person_data import PersonData, resolve_scoring_data

# Columns of `items` that the text and HTML displays omit to limit the table width.
_HIDDEN_COLUMNS = [
    r"^se_[^ad].*$",
    r"^se_[ad].+$",
    r"^b\d+$",
    "min_score",
    "max_score",
    "model",
    "n",
    "flag_d",
]


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Displayable):
    """A fitted item response model. Returned by `fit`.

    For a binary item, P(correct) = c + (1 - c) logistic(a theta + d), and the difficulty is b = -d / a.
    For a graded item, P(y >= k) = logistic(a theta + d_k), and b_k = -d_k / a. For a partial-credit item,
    P(y = k) is proportional to exp(k a theta + d_k), and b_k = -(d_k - d_(k-1)) / a.

    Examples
    --------
    >>> fit = rg.fit(rg.simulate(seed=1, persons=500, items=10).effortful, "2pl")
    >>> fit.items.height, fit.scores().columns
    (10, ['person', 'theta', 'se', 'status'])
    """

    _model: FittedModel

    @property
    def approach(self) -> str:
        """The approach to rapid guessing."""
        return self._model.approach.name

    @property
    def priors(self) -> Priors | None:
        """The priors on the item parameters, or `None` for maximum likelihood."""
        return self._model.priors

    @property
    def flags(self) -> Flags | None:
        """The rapid-guess flags that were passed to `fit`, or `None`."""
        return None if self._model.flags is None else wrap_flag_matrix(self._model.flags)

    @property
    def threads(self) -> int | None:
        """The number of threads that scoring uses, or `None` for all cores."""
        return self._model.threads

    @property
    def models(self) -> tuple[str, ...]:
        """The model of each item."""
        return self._model.result.spec.ability.items.models

    @property
    def model(self) -> str:
        """The distinct item models, joined by slashes, such as `"3pl/gpcm"`."""
        return "/".join(sorted(set(self.models)))

    @property
    def traits(self) -> tuple[str, ...]:
        """The names of the ability dimensions."""
        return self._model.result.spec.ability.traits

    @property
    def items(self) -> pl.DataFrame:
        """One row per item, with estimates, standard errors, `model`, the response count `n` and `status`.

        Holman-Glas adds `flag_d` and `se_flag_d`, and the mixture adds `time_threshold`.
        """
        return self._model.build_item_table()

    @property
    def parameters(self) -> pl.DataFrame:
        """One row per parameter: `group`, `item`, `parameter`, `estimate`, `se` and `is_free`.

        The items' parameters come first, then any flag intercepts, each group's latent means, variances
        and correlations, and the mixture's `gamma` and `offset`. Names, estimates and standard errors
        are those of `items` and `latent`. `group` and `item` are null where they do not apply. There is
        no row for a derived quantity such as `b`, or for a parameter that the model lacks. `se` is null
        for a parameter that is fixed, on a bound or unidentified, and if the fit used `se=False`.

        Examples
        --------
        >>> fit = rg.fit(rg.simulate(seed=1, persons=500, items=10).effortful, "2pl")
        >>> fit.parameters["is_free"].sum() == fit.n_parameters
        True
        """
        return result_tables.build_parameter_table(self._model.result)

    @property
    def parameter_covariance(self) -> Floats:
        """The covariance matrix of the free rows of `parameters`, in that order, as a new array.

        It is the inverse of the observed information (including that of any priors), transformed to the
        reported scale by the delta method. With sampling weights it is the sandwich estimator. The row
        and column of a parameter whose `se` is null are NaN, and the other entries treat a parameter on
        a bound as fixed.

        Raises
        ------
        InputError
            If the fit used `se=False`.
        ResourceLimitError
            If the model is too large for the full information matrix (`optimiser.blockwise`).

        Examples
        --------
        >>> fit = rg.fit(rg.simulate(seed=1, persons=500, items=10).effortful, "2pl")
        >>> fit.parameter_covariance.shape
        (20, 20)
        """
        if not self._model.arguments.se:
            raise InputError("The fit used se=False, so it has no covariance matrix. Use refit(se=True).")
        return result_tables.build_covariance_matrix(self._model.result)

    @property
    def latent(self) -> pl.DataFrame:
        """Latent means, variances, correlations and mixture parameters, with standard errors if estimated."""
        return result_tables.build_latent_table(self._model.result)

    @property
    def groups(self) -> pl.DataFrame | None:
        """Each group's size, latent means and variances, or `None` for a single-group model."""
        return result_tables.build_group_table(self._model.result)

    @property
    def latent_mean(self) -> Floats:
        """The latent mean vector; in a multigroup model, the reference group's."""
        return self._model.result.spec.latent.populations[0].mean.copy()

    @property
    def latent_cov(self) -> Floats:
        """The latent covariance matrix; in a multigroup model, the reference group's.

        Under Holman-Glas the last row and column are for the propensity to guess.
        """
        return self._model.result.spec.latent.populations[0].cov.copy()

    @property
    def log_likelihood(self) -> float:
        """The marginal log-likelihood, without the prior."""
        return self._model.result.log_likelihood

    @property
    def n_parameters(self) -> int:
        """The number of free parameters."""
        return self._model.result.parameter_count

    @property
    def n_persons(self) -> int:
        """The number of examinees with at least one observed response."""
        return self._model.result.respondent_count

    @property
    def bic(self) -> float:
        """The Bayesian information criterion, with `n_persons` as the sample size."""
        return self._model.result.bic

    @property
    def converged(self) -> bool:
        """Whether the estimates are a maximum within the parameter bounds."""
        return self.optimiser.converged

    @property
    def optimiser(self) -> OptimizerRecord:
        """The optimizer's stop reason, iteration counts and quadrature grid sizes."""
        return self._model.result.optimizer_record

    @property
    def data(self) -> ResponseData:
        """The responses after the approach's recoding."""
        return wrap_dataset(Dataset(self._model.recoded.responses, self._model.data.labels))

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """Messages about automatic decisions and estimation problems."""
        return tuple(self._model.build_notes())

    @cached_property
    def calibration(self) -> Calibration:
        """The item parameters and latent distribution, for scoring new examinees."""
        return Calibration(self._model.calibrated_model)

    def refit(self, **changed_arguments: Any) -> Fit:
        """Fit again with some arguments changed, starting from this fit's estimates.

        The result is that of `fit` with the original arguments updated by `changed_arguments`, within the
        convergence tolerance. If the likelihood has several maxima it may be another one; `start=None`
        gives the default starting values.

        Parameters
        ----------
        **changed_arguments
            Any arguments of `fit`, including `data`. The others keep their values, except that
            `guessing_variance`, `thresholds` and `reference` are dropped where they no longer apply.
            Flags, group labels and weights that were passed as values still refer to the rows of the
            original data, so pass them again if `data` has other examinees.

        Returns
        -------
        Fit
            The new fit. This one is unchanged.

        Raises
        ------
        InputError
            If an argument is unknown or invalid.
        IdentificationError
            If the data cannot identify the changed model.
        ResourceLimitError
            If the changed model exceeds a size or memory limit.

        Examples
        --------
        >>> sample = rg.simulate(seed=1, persons=500, items=10)
        >>> fit = rg.fit(sample.data, "2pl", sample.flags)
        >>> fit.refit(approach="holman-glas").model
        '2pl'
        """
        start = changed_arguments.pop("start", self)
        return build_fit(*self._model.arguments.apply_changes(changed_arguments, self._model.data), start)

    def scores(self, method: str = "eap") -> pl.DataFrame:
        """Estimate each examinee's ability.

        Parameters
        ----------
        method
            `"eap"`, `"map"`, `"ml"`, `"wle"`, or the robust `"huber"` or `"bisquare"`.

        Returns
        -------
        polars.DataFrame
            Columns `person`, `theta`, `se` and `status`. A multidimensional model has `theta_TRAIT` and
            `se_TRAIT` for each trait.

        Raises
        ------
        InputError
            If `method` is unknown.
        """
        return self._model.scorer.build_score_table(self._model.data.labels.persons, method)

    @property
    def guesses(self) -> pl.DataFrame:
        """One row per response: `person`, `item` and the posterior `probability` that it is a guess.

        Raises
        ------
        InputError
            If the approach is not `"mixture"`.
        """
        return build_guess_table(self._model.data, self._model.guess_probabilities)

    @property
    def guess_probabilities(self) -> Floats:
        """The probabilities of `guesses` as a new person-by-item matrix, with NaN for missing responses.

        Raises
        ------
        InputError
            If the approach is not `"mixture"`.
        """
        return self._model.data.to_dense(self._model.guess_probabilities)

    def plausible_values(
        self, m: int = 10, *, groups: Any = None, weights: Any = None, reference: object = None, seed: int = 1
    ) -> PlausibleValues:
        """Draw plausible values for estimating group means and differences.

        Parameters
        ----------
        m
            The number of draws per examinee.
        groups
            A label per examinee, or `False` for none. The default is the labels in the data.
        weights
            A sampling weight per examinee, or `False` for none. The default is the weights in the data.
        reference
            The group that differences are measured from. The default is the fit's reference group, or
            else the first in sorted order.
        seed
            The random seed.

        Returns
        -------
        PlausibleValues
            The draws, with the pooled group `means` and `gaps`.

        Raises
        ------
        InputError
            If `m`, `groups`, `weights` or `reference` is invalid.
        IdentificationError
            If the groups took different items and the fit did not model those groups.
        ResourceLimitError
            If there would be more than 1e9 values.
        """
        model = self._model
        data, labels, person_weights = resolve_scoring_data(model.data, groups, weights)
        if labels is not None and model.has_unlinked_calibration and has_group_specific_forms(data):
            raise IdentificationError(
                "The groups took different items, but the fit did not model these groups, so group "
                "differences are confounded with item difficulty. Refit with fit(..., groups=True)."
            )
        if reference is None and groups is None and (grouping := model.result.data.grouping):
            reference = grouping.names[0]
        scorer = model.calibrated_model.bind_data(model.recoded, None, person_weights, model.threads)
        return draw_plausible_values(
            scorer,
            data.labels.persons,
            build_grouping(labels, reference),
            m,
            seed,
            model.build_scale_identification(),
        )

    def item_fit(self) -> pl.DataFrame:
        """Test each item's observed scores against those predicted from the examinees' other responses.

        Returns
        -------
        polars.DataFrame
            Columns `item`, `chi_square`, `df`, `p` and `rmsd`, the root mean square deviation as a
            proportion of the item's score range.
        """
        return diagnostics.compute_item_fit(
            self._model.scorer,
            self._model.data.labels.items,
            self._model.result.item_estimates.free_parameter_counts,
        )

    def person_fit(self) -> pl.DataFrame:
        """Compute person-fit statistics.

        Returns
        -------
        polars.DataFrame
            Columns `person`, `lz`, `lz_star`, its lower-tail `p`, `infit` and `outfit`.
        """
        return diagnostics.compute_person_fit(self._model.scorer, self._model.data.labels.persons)

    def information(self, theta: ArrayLike | None = None, items: Sequence[str] | None = None) -> pl.DataFrame:
        """Compute the test information function along each trait.

        Parameters
        ----------
        theta
            The ability values to evaluate. The default is a grid over the latent distribution.
        items
            The names of the items to include. The default is all items.

        Returns
        -------
        polars.DataFrame
            Columns `theta`, `information`, `se` and `reliability`, and `trait` in a multidimensional model.

        Raises
        ------
        InputError
            If `items` is empty or names an unknown item, or `theta` is invalid.
        """
        return self.calibration.information(theta, items)

    def _build_view(self) -> View:
        require_polars_threads("Showing a fit")
        latent_table, items = self.latent, self.items
        is_compact = latent_table.height <= 3
        title = (
            f"{self.model.upper()} fit, {self.approach}: {self.n_persons:,} examinees, "
            f"{self.n_parameters:,} parameters, {'converged' if self.converged else 'NOT converged'}\n"
            f"log-likelihood {self.log_likelihood:.3f}, BIC {self.bic:.3f}"
        )
        if is_compact:
            rows = latent_table.select("parameter", "estimate").rows()
            title += "".join(f", {name.replace('_', ' ')} {value:.3f}" for name, value in rows)
        visible_items = items.select(
            column for column in items.select(pl.exclude(_HIDDEN_COLUMNS)) if column.count()
        )
        return View(
            title,
            visible_items,
            self.notes,
            subviews=[] if is_compact else [View("Latent distribution", latent_table, max_row_count=20)],
        )


def build_fit(arguments: FitArguments, person_data: PersonData, start: Fit | None) -> Fit:
    """Run a fit, after unwrapping the public objects among its arguments."""
    if not (start is None or isinstance(start, Fit)):
        raise InputError(f"start must be a result of rg.fit or None, not a {type(start).__name__}.")
    if isinstance(arguments.anchors, Calibration | Fit):
        arguments = arguments._replace(anchors=arguments.anchors.items)
    return Fit(fit_model(arguments, person_data, None if start is None else start._model))


def get_fitted_model(fit: Fit) -> FittedModel:
    """Return the state behind `fit`. This is how other modules of rgfast access it."""
    return fit._model


def build_guess_table(data: Dataset, probabilities: Floats) -> pl.DataFrame:
    person_indices, item_indices, _ = data.observed
    items = pl.Series("item", data.labels.items).gather(item_indices)
    return pl.DataFrame(
        [data.labels.persons.gather(person_indices), items, pl.Series("probability", probabilities)]
    )
