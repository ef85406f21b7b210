from dataclasses import dataclass

import numpy as np
import pytest
from polars.testing import assert_frame_equal

import rgfast as rg
from rgfast.guessing.approaches.base import GuessingModel
from rgfast.guessing.approaches.effort_moderated import EffortModerated
from rgfast.guessing.approaches.registry import APPROACHES
from rgfast.irt.specification import ModelSpec
from support.cases import draw_case


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"approach": "holman-glas"}, "needs flags"),
        ({"approach": "holman"}, "Did you mean 'holman-glas'"),
        ({"flags": np.zeros((3, 9))}, "3 rows and 9 columns"),
        ({"flags": np.full((300, 9), 2)}, "flags contains 2"),
        ({"traits": {"A": range(5), "guessing": range(5, 9)}}, "reserved for .* approach='holman-glas'"),
        ({"guessing_variance": 1}, "applies only to approach='holman-glas'"),
    ],
)
def test_fit_raises_on_invalid_approach_arguments(arguments, message):
    with pytest.raises(rg.RgfastError, match=message):
        rg.fit(draw_case(1).y, **arguments)


def test_calibration_rejects_parameters_of_two_approaches():
    items = {"b": [-1, 1], "flag_d": [-2, -2], "time_threshold": [3, 3]}
    with pytest.raises(rg.InputError, match="parameters of holman-glas, mixture"):
        rg.Calibration.from_items(items, gamma=2)


@dataclass(frozen=True)
class FlagRateModel(GuessingModel):
    """A guessing model whose parameters do not affect the likelihood."""

    item_column_names = ("flag_rate",)
    saved_field_names = ("flag_count",)

    flag_rates: np.ndarray
    flag_count: int

    @classmethod
    def from_item_table(cls, table, saved_fields):
        flag_rates = table.numeric_columns.get("flag_rate")
        return None if flag_rates is None else cls(flag_rates, saved_fields["flag_count"])

    def specify_model(self, ability, latent):
        return ModelSpec([ability], latent)

    def extend_data(self, data, recoded, item_indices):
        return data

    def build_item_columns(self):
        return {"flag_rate": self.flag_rates}

    def get_saved_fields(self):
        return {"flag_count": self.flag_count}


class FlagRate(EffortModerated):
    name = "flag-rate"
    guessing_model_type = FlagRateModel

    def estimate(self, estimator, spec, data, recoded):
        estimates = super().estimate(estimator, spec, data, recoded)
        flags = recoded.flags.packed_flags.to_dense() == 1
        return estimates._replace(guessing_model=FlagRateModel(flags.mean(axis=0), int(flags.sum())))

    def build_item_columns(self, estimates):
        return estimates.guessing_model.build_item_columns()

    def build_notes(self, estimates, recoded):
        yield "The flag rate is recorded."


def test_registered_approach_fits_saves_and_scores(monkeypatch, tmp_path):
    monkeypatch.setitem(APPROACHES, FlagRate.name, FlagRate)
    case = draw_case(1)
    fit, expected = (rg.fit(case.y, "2pl", case.flags, name) for name in ("flag-rate", "effort-moderated"))
    flag_mask = case.flags == 1
    assert_frame_equal(fit.items, expected.items.with_columns(flag_rate=flag_mask.mean(axis=0)))
    assert "The flag rate is recorded." in fit.notes

    fit.calibration.save(tmp_path / "calibration.json")
    calibration = rg.Calibration.load(tmp_path / "calibration.json")
    assert calibration.approach == "flag-rate"
    assert calibration.approach_parameters == {"flag_count": flag_mask.sum()}
    assert_frame_equal(calibration.items, fit.calibration.items)
    assert_frame_equal(calibration.score(case.y, case.flags), expected.scores())
    with pytest.raises(rg.InputError, match="requires a guessing model"):
        expected.calibration.score(case.y, case.flags, approach="flag-rate")
