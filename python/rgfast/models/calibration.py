"""Calibrated item parameters and a latent distribution, for scoring new examinees."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import polars as pl
from numpy.typing import ArrayLike

from rgfast.base import files
from rgfast.base.display import Displayable, View
from rgfast.base.numeric import Floats
from rgfast.data import Flags, ResponseData
from rgfast.data.dataset import Dataset
from rgfast.data.flags import wrap_flag_matrix
from rgfast.data.responses import to_dataset
from rgfast.errors import InputError
from rgfast.inference.group_estimates import PlausibleValues
from rgfast.inference.plausible_values import draw_plausible_values
from rgfast.irt import diagnostics
from rgfast.irt.arguments import ModelArgument
from rgfast.irt.measurement_model import ItemIndices
from rgfast.irt.populations import build_grouping
from rgfast.irt.scores import Scorer
from rgfast.models.calibrated_model import CalibratedModel
from rgfast.models.calibration_file import read_calibration, write_calibration
from rgfast.models.person_data import resolve_scoring_data
from rgfast.tables.files import read_table
from rgfast.tables.labels import Labels


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Displayable):
    """Fixed item parameters and a latent distribution, for scoring new examinees.

    Returned by `Fit.calibration`, `Calibration.from_items` and `Calibration.load`.

    Examples
    --------
    >>> data = rg.simulate(seed=1, persons=500, items=10).effortful
    >>> calibration = rg.fit(data, "2pl").calibration
    >>> calibration.score([[1, 0, 1, 1, 0, 1, 1, 0, 0, 1]]).shape
    (1, 4)
    """

    _model: CalibratedModel

    @classmethod
    def from_items(
        cls,
        items: Any,
        *,
        model: ModelArgument | None = None,
        latent_cov: ArrayLike | None = None,
        latent_mean: ArrayLike = 0.0,
        approach: str | None = None,
        gamma: float | None = None,
        scaling: float = 1.0,
    ) -> Self:
        """Create a calibration from a table of item parameters.

        Parameters
        ----------
        items
            A data frame or mapping with the column `d` or `b`, and optionally `item`, `a`, `c` and
            `time_threshold`. Polytomous items have `d1`, `d2`, ... or `b1`, `b2`, ..., and
            multidimensional items `a_A`, `a_B`, ... Holman-Glas requires each flag's intercept in `flag_d`.
        model
            The item model, as in `fit`: one name or pair, or a name per item. Alternatively, `items` may
            have a column `model`. Polytomous items that have neither follow the GPCM.
        latent_cov
            The ability variance (default 1), or the covariance matrix of the traits. Under Holman-Glas
            its last row and column are for the propensity to guess.
        latent_mean
            The latent mean: a scalar, or one value per row of `latent_cov`.
        approach
            The default approach to flagged responses. If omitted, it is `"mixture"` with `gamma`, and
            `"holman-glas"` with a `flag_d` column.
        gamma
            The mixture's slope of the log-odds of effort on log time. Requires `time_threshold`.
        scaling
            The scaling constant of the slopes. Use 1.7 for the normal-ogive metric.

        Returns
        -------
        Calibration
            The items in the logistic metric, with the latent distribution.

        Raises
        ------
        InputError
            If a required column is missing, a parameter is out of range or invalid for its model, or the
            shape of `latent_cov` does not match the number of traits.

        Examples
        --------
        >>> calibration = rg.Calibration.from_items({"item": ["x", "y"], "a": [1, 2], "b": [-1, 1]})
        >>> calibration.items["d"].to_list()
        [1.0, -2.0]
        """
        latent_cov = 1.0 if latent_cov is None else latent_cov
        return cls(
            CalibratedModel.from_item_table(
                items, latent_mean, latent_cov, approach, {"gamma": gamma}, scaling, model
            )
        )

    @property
    def names(self) -> tuple[str, ...]:
        """The item names."""
        return self._model.names

    @property
    def traits(self) -> tuple[str, ...]:
        """The names of the ability dimensions."""
        return self._model.traits

    @property
    def group_names(self) -> tuple[str, ...]:
        """The groups that have their own latent distribution, reference first. Empty for a single group."""
        return self._model.spec.latent.group_names or ()

    @property
    def items(self) -> pl.DataFrame:
        """The item parameters and `model`, with `flag_d`, `time_threshold` and `chance` where they apply."""
        return self._model.build_item_table()

    @property
    def latent_mean(self) -> Floats:
        """A copy of the latent mean vector; in a multigroup calibration, the reference group's."""
        return self._model.population.mean.copy()

    @property
    def latent_cov(self) -> Floats:
        """A copy of the latent covariance matrix; in a multigroup calibration, the reference group's."""
        return self._model.population.cov.copy()

    @property
    def approach(self) -> str | None:
        """The approach to rapid guessing, or `None` if the items were calibrated without flags."""
        approach = self._model.approach
        return None if approach is None else approach.name

    @property
    def approach_parameters(self) -> dict[str, Any]:
        """The approach's parameters that are not in `items`, by name, such as the mixture's `gamma`."""
        return self._model.get_saved_fields()

    @property
    def thresholds(self) -> Floats | None:
        """A copy of each item's response-time threshold in seconds (NaN if it has none), or `None`."""
        seconds = self._model.thresholds
        return None if seconds is None else seconds.copy()

    @property
    def omissions(self) -> bool:
        """Whether the flags marked omissions rather than rapid guesses."""
        return self._model.omissions

    @property
    def notes(self) -> tuple[str, ...]:
        """Messages about automatic decisions made while reading the item table."""
        return self._model.notes

    def score(
        self,
        data: Any,
        flags: Any = None,
        method: str = "eap",
        *,
        approach: str | None = None,
        groups: Any = None,
        threads: int | None = None,
    ) -> pl.DataFrame:
        """Estimate each examinee's ability with the item parameters fixed.

        Parameters
        ----------
        data
            A `ResponseData`, array or data frame. Named columns are matched to the items by name, and
            unnamed columns by position.
        flags
            A `Flags`, a 0/1 matrix that marks rapid guesses, or `"omissions"`. By default, data with
            response times are flagged by the calibration's thresholds.
        method
            `"eap"`, `"map"`, `"ml"`, `"wle"`, or the robust `"huber"` or `"bisquare"`.
        approach
            The treatment of flagged responses. The default is the calibration's approach, or
            `"effort-moderated"` if the items were calibrated without flags.
        groups
            A label per examinee, a column name, or `False` for none. The default is the labels in
            `data`. In a multigroup calibration the label selects the prior, and unlabelled examinees get
            the pooled distribution.
        threads
            The number of threads. The default is all cores.

        Returns
        -------
        polars.DataFrame
            Columns `person`, `theta`, `se` and `status`. A multidimensional model has `theta_TRAIT` and
            `se_TRAIT` for each trait.

        Raises
        ------
        InputError
            If the items, scores or groups do not match the calibration, or it lacks the parameters that
            `approach` requires.

        Examples
        --------
        >>> calibration = rg.Calibration.from_items({"b": [-1, 0, 1]})
        >>> calibration.score([[1, 0, 1]], method="wle").columns
        ['person', 'theta', 'se', 'status']
        """
        data, scorer = self._build_scorer(data, flags, approach, groups, threads)
        return scorer.build_score_table(data.labels.persons, method)

    def log_likelihood(
        self,
        data: Any,
        flags: Any = None,
        *,
        approach: str | None = None,
        groups: Any = None,
        weights: Any = None,
        threads: int | None = None,
    ) -> float:
        """Compute the marginal log-likelihood of `data` at the calibrated parameters.

        Parameters
        ----------
        data
            The responses, as for `score`.
        flags
            The rapid-guess flags, as for `score`.
        approach
            The treatment of flagged responses, as for `score`.
        groups
            The group labels, as for `score`.
        weights
            A sampling weight per examinee, a column name, or `True` for the weights in `data`. The
            default is unweighted.
        threads
            The number of threads. The default is all cores.

        Returns
        -------
        float
            The log-likelihood. Under `"filtered"` it covers the retained examinees only.

        Raises
        ------
        InputError
            If the data do not match the calibration.
        """
        data, labels, person_weights = resolve_scoring_data(
            data, groups, False if weights is None else weights
        )
        recoded = self._model.apply_approach(data, flags, approach)
        sample = recoded.calibration_sample
        scorer = self._model.bind_data(
            recoded._replace(responses=sample.responses),
            None if labels is None else labels[sample.person_indices],
            None if person_weights is None else person_weights[sample.person_indices],
            threads,
        )
        return scorer.compute_log_likelihood()

    def plausible_values(
        self,
        data: Any,
        flags: Any = None,
        m: int = 10,
        *,
        approach: str | None = None,
        groups: Any = None,
        weights: Any = None,
        reference: object = None,
        seed: int = 1,
        threads: int | None = None,
    ) -> PlausibleValues:
        """Draw plausible values for estimating group means and differences.

        Parameters
        ----------
        data
            The responses, as for `score`.
        flags
            The rapid-guess flags, as for `score`.
        m
            The number of draws per examinee.
        approach
            The treatment of flagged responses, as for `score`.
        groups
            A label per examinee, a column name, or `False` for none. The default is the labels in `data`.
        weights
            A sampling weight per examinee, a column name, or `False` for none. The default is the weights
            in `data`.
        reference
            The group that differences are measured from. The default is the first in sorted order.
        seed
            The random seed.
        threads
            The number of threads. The default is all cores.

        Returns
        -------
        PlausibleValues
            The draws, with the pooled group `means` and `gaps`.

        Raises
        ------
        InputError
            If the data do not match the calibration, or `reference` is not a group.
        ResourceLimitError
            If there would be more than 1e9 values.
        """
        data, labels, person_weights = resolve_scoring_data(data, groups, weights)
        recoded = self._model.apply_approach(data, flags, approach)
        scorer = self._model.bind_data(recoded, None, person_weights, threads)
        return draw_plausible_values(scorer, data.labels.persons, build_grouping(labels, reference), m, seed)

    def item_fit(
        self, data: Any, flags: Any = None, *, approach: str | None = None, threads: int | None = None
    ) -> pl.DataFrame:
        """Test the fit of each calibrated item to data that it was not estimated from.

        Parameters
        ----------
        data
            The responses, as for `score`.
        flags
            The rapid-guess flags, as for `score`.
        approach
            The treatment of flagged responses, as for `score`.
        threads
            The number of threads. The default is all cores.

        Returns
        -------
        polars.DataFrame
            Columns `item`, `chi_square`, `df`, `p` and `rmsd`, as for `Fit.item_fit`.

        Raises
        ------
        InputError
            If the data do not match the calibration.
        """
        data, scorer = self._build_scorer(data, flags, approach, None, threads)
        return diagnostics.compute_item_fit(scorer, data.labels.items, 0)

    def person_fit(
        self, data: Any, flags: Any = None, *, approach: str | None = None, threads: int | None = None
    ) -> pl.DataFrame:
        """Compute person-fit statistics with the item parameters fixed.

        Parameters
        ----------
        data
            The responses, as for `score`.
        flags
            The rapid-guess flags, as for `score`.
        approach
            The treatment of flagged responses, as for `score`.
        threads
            The number of threads. The default is all cores.

        Returns
        -------
        polars.DataFrame
            Columns `person`, `lz`, `lz_star`, `p`, `infit` and `outfit`, as for `Fit.person_fit`.

        Raises
        ------
        InputError
            If the data do not match the calibration.
        """
        data, scorer = self._build_scorer(data, flags, approach, None, threads)
        return diagnostics.compute_person_fit(scorer, data.labels.persons)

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
        model = self._model
        item_indices: ItemIndices = slice(None)
        if items is not None:
            if not (names := tuple(map(str, [items] if isinstance(items, str) else items))):
                raise InputError("items is empty. Name at least one item, or omit items to use all of them.")
            item_indices = model.find_item_indices(Labels((0, len(names)), item_names=names))
        return diagnostics.compute_test_information(
            model.spec.ability.select_items(item_indices), model.pooled_population, theta
        )

    def flag(self, data: ResponseData) -> Flags | None:
        """Flag omissions, or response times below the calibration's thresholds.

        Parameters
        ----------
        data
            The responses, with response times unless the calibration models omissions.

        Returns
        -------
        Flags or None
            `None` if the calibration has no thresholds or `data` has no response times.

        Raises
        ------
        InputError
            If the items do not match the calibration.
        """
        flags = self._model.flag_responses(to_dataset(data))
        return None if flags is None else wrap_flag_matrix(flags)

    def _build_scorer(
        self, data: Any, flags: Any, approach: str | None, groups: Any, threads: int | None
    ) -> tuple[Dataset, Scorer]:
        data, labels, _ = resolve_scoring_data(data, groups, False)
        recoded = self._model.apply_approach(data, flags, approach)
        return data, self._model.bind_data(recoded, labels, None, threads)

    def save(self, path: files.PathLike, *, overwrite: bool = False) -> None:
        """Write the calibration to a JSON file.

        Parameters
        ----------
        path
            The output file.
        overwrite
            Whether to replace an existing file.

        Raises
        ------
        InputError
            If the file exists and `overwrite` is false, or it cannot be written.
        """
        if not overwrite:
            files.ensure_paths_absent([Path(path)], "Pass overwrite=True to replace it.")
        write_calibration(Path(path), self._model)

    @classmethod
    def load(cls, path: files.PathLike, *, scaling: float = 1.0) -> Self:
        """Read a saved calibration or an item parameter table.

        Parameters
        ----------
        path
            A `.json` file written by `save`, or a table file with the columns of `from_items`.
        scaling
            The scaling constant of a table's slopes. Use 1.7 for the normal-ogive metric.

        Returns
        -------
        Calibration
            The stored calibration.

        Raises
        ------
        InputError
            If the file is unreadable, invalid or of a newer format version, or `scaling` is not 1 for a
            JSON file.
        """
        if Path(path).suffix.lower() != ".json":
            return cls.from_items(read_table(path), scaling=scaling)
        if scaling != 1:
            raise InputError(f"scaling is for tables of items; {path} is already in the logistic metric.")
        return cls(read_calibration(Path(path)))

    def _build_view(self) -> View:
        details = (
            f"Calibration of {len(self.names)} items",
            self.approach,
            f"{len(self.group_names)} groups" if self.group_names else None,
        )
        return View(", ".join(filter(None, details)), self.items, self.notes)


def get_calibrated_model(calibration: Calibration) -> CalibratedModel:
    """Return the state behind `calibration`. This is how other modules of rgfast access it."""
    return calibration._model
