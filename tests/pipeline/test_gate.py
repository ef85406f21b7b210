"""The default flags and their verdict, on tests that the data alone must describe."""

import numpy as np
import polars as pl
import pytest

import rgfast as rg
from rgfast.cli import main

SHAPE = (1000, 20)


class SimulatedLog:
    """Effortful 3PL responses of about 30 s, which the methods overwrite in part."""

    def __init__(self, chance=0.25, speed_correlation=0.0, noise="normal", mean_difficulty=0.0, seed=1):
        self.rng = rng = np.random.default_rng(seed)
        self.chance, self.theta = chance, rng.normal(size=(SHAPE[0], 1))
        logits = rng.lognormal(0.2, 0.25, SHAPE[1]) * (self.theta - rng.normal(mean_difficulty, 1, SHAPE[1]))
        self.scores = rng.random(SHAPE) < chance + (1 - chance) / (1 + np.exp(-logits))
        pace = rng.normal(speed_correlation * self.theta, np.sqrt(1 - speed_correlation**2))
        skewed = (rng.gamma(2, size=SHAPE) - 2) / np.sqrt(2)
        residuals = {
            "normal": rng.normal(size=SHAPE),
            "heavy-tailed": rng.standard_t(3, SHAPE),
            "right-skewed": skewed,
            "left-skewed": -skewed,
        }[noise]
        self.times = 30 * np.exp(0.3 * pace + 0.4 * residuals)

    def draw_mask(self, person_proportion, item_proportion=0.5):
        return (self.rng.random((SHAPE[0], 1)) < person_proportion) & (
            self.rng.random(SHAPE) < item_proportion
        )

    def set_times(self, mask, median):
        self.times = np.where(mask, median * self.rng.lognormal(0, 0.4, SHAPE), self.times)

    def add_guesses(self, mask, median=2):
        self.scores = np.where(mask, self.rng.random(SHAPE) < self.chance, self.scores)
        self.set_times(mask, median)
        return mask

    @property
    def data(self):
        return rg.ResponseData(self.scores.astype(float), self.times)

    def run_score_command(self, directory):
        """Return the flag count of each examinee, and the report."""
        person, item = np.indices(SHAPE).reshape(2, -1)
        columns = {
            "id": person,
            "item": item,
            "resp": self.scores.ravel().astype(int),
            "rt": self.times.ravel(),
        }
        pl.DataFrame(columns).write_csv(directory / "log.csv")
        main(["score", str(directory / "log.csv"), "--out", str(directory)])
        return pl.read_csv(directory / "scores.csv")["flagged"].to_numpy(), (
            directory / "report.html"
        ).read_text()


def assert_finds_guesses(flags, guess_mask):
    """Require this on every item, since pooled rates conceal a failure on a few."""
    flagged, item_mask = flags.matrix, guess_mask.any(axis=0)
    assert np.mean(flagged[:, item_mask], axis=0, where=guess_mask[:, item_mask]).min() > 0.9
    # An item with majority guessing has few effortful responses, so allow for sampling error in the count.
    assert ((flagged & ~guess_mask).sum(axis=0) <= 3 + 0.025 * (~guess_mask).sum(axis=0)).all()


@pytest.mark.parametrize("chance", [0.5, 1 / 3, 0.2, 0])
def test_gate_and_check_estimate_chance(chance):
    log = SimulatedLog(chance)
    guess_mask = log.add_guesses(log.draw_mask(0.25))
    assert_finds_guesses(flags := rg.flag(log.data), guess_mask)
    for checks in (rg.check(log.data, flags), rg.check(log.data, guess_mask)):
        assert (checks.status, checks.chance) == ("sound", pytest.approx(chance, abs=0.03))
        assert "chance is estimated" in checks.verdict


def test_declared_chance_replaces_estimate():
    log = SimulatedLog(0.5)
    guess_mask = log.add_guesses(log.draw_mask(0.25))
    declared = rg.ResponseData(log.data.responses, log.times, chance=0.25)
    for checks in (rg.check(log.data, guess_mask, chance=0.25), rg.check(declared, guess_mask)):
        assert (checks.status, checks.chance) == ("too-many", pytest.approx(0.25))


def test_check_rejects_high_thresholds_that_inflate_estimated_chance():
    log = SimulatedLog()
    log.add_guesses(log.draw_mask(0.25))
    checks = rg.check(log.data, rg.flag(log.data, "18s"))
    assert checks.status == "too-many"
    assert "fastest flagged responses are less accurate" in checks.verdict


@pytest.mark.parametrize("proportion", [0.7, 0.9])
def test_gate_finds_majority_guessing(proportion):
    log = SimulatedLog()
    guess_mask = log.add_guesses(log.draw_mask(proportion, 1) & (np.arange(SHAPE[1]) >= 14), median=3)
    assert_finds_guesses(rg.flag(log.data), guess_mask)


@pytest.mark.parametrize(("proportion", "median"), [(0.002, 3600), (0.05, 3600), (0.15, 300)])
def test_gate_ignores_idle_times_and_slow_modes(proportion, median):
    log = SimulatedLog()
    log.set_times(log.draw_mask(1, proportion) & (np.arange(SHAPE[1]) < 3), median)
    guess_mask = log.add_guesses(log.draw_mask(0.25), median=3)
    assert_finds_guesses(rg.flag(log.data), guess_mask)


@pytest.mark.parametrize("noise", ["normal", "heavy-tailed", "right-skewed", "left-skewed"])
@pytest.mark.parametrize(("correlation", "difficulty"), [(0.8, 0), (0.8, 1.5), (-0.8, 0)])
def test_gate_flags_nothing_if_speed_follows_ability(noise, correlation, difficulty):
    for seed in range(3):
        data = SimulatedLog(0.25, correlation, noise, difficulty, seed).data
        assert rg.check(data, rg.flag(data)).status == "none"


def simulate_fast_experts():
    log = SimulatedLog()
    log.set_times(log.draw_mask(1, 0.8) & (log.theta > 1), median=3)
    log.add_guesses(log.draw_mask(0.15), median=3)
    return log


def simulate_fast_errors():
    log = SimulatedLog()
    log.times *= np.where(log.scores, 1, 0.7)
    return log


def simulate_slow_guesses():
    log = SimulatedLog()
    log.add_guesses(log.draw_mask(0.3), median=8)
    return log


@pytest.mark.parametrize(
    ("simulate_log", "reason"),
    [
        (simulate_fast_experts, "fast experts"),
        (simulate_fast_errors, "errors may be faster"),
        (simulate_slow_guesses, "overlap"),
    ],
)
def test_verdict_reports_mixed_evidence(simulate_log, reason):
    checks = rg.score(simulate_log().data).checks
    assert checks.status == "mixed"
    assert reason in checks.verdict


def test_command_finds_true_false_guesses_despite_majority_guessing_and_idle_times(tmp_path):
    log = SimulatedLog(0.5)
    log.set_times(log.draw_mask(1, 0.01), median=3600)
    guess_mask = log.add_guesses(log.draw_mask(0.25) | (log.draw_mask(0.9, 1) & (np.arange(SHAPE[1]) >= 17)))
    flag_counts, report = log.run_score_command(tmp_path)
    assert np.abs(flag_counts - guess_mask.sum(axis=1)).mean() < 0.1
    assert 'class="notice good"' in report
    assert "How far the results could move" not in report


def test_command_reports_absence_of_flags_as_unchecked(tmp_path):
    flag_counts, report = SimulatedLog(speed_correlation=0.8).run_score_command(tmp_path)
    assert not flag_counts.any()
    assert "nothing to check" in report
    assert 'class="notice good"' not in report


def test_report_shows_range_of_results_for_mixed_evidence(tmp_path):
    result = rg.score(simulate_fast_experts().data)
    rg.report(result, tmp_path / "report.html")
    summary = (tmp_path / "report.html").read_text().split("<h2")[0]
    means = result.sensitivity.drop_nulls("percentage").filter(approach="effort-moderated")["mean"]
    for text in (
        'class="notice warning"',
        "How far the results could move",
        f"{means.min():.3f}",
        f"{means.max():.3f}",
    ):
        assert text in summary
