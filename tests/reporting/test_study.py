import re

import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import rgfast as rg
from rgfast.cli import main
from support.studies import build_small_study, run_study


def test_rios_deng_report_contains_figures_and_anova(tmp_path):
    main(
        [
            "run",
            "rios-deng",
            "--out",
            str(tmp_path),
            "--replications",
            "2",
            "--set",
            "persons=100",
            "--set",
            "items=8",
        ]
    )
    html = (tmp_path / "report.html").read_text()
    assert re.findall(r"Figure (\w+)\.", html) == ["1", "2a", "2b", "3a", "3b", "4"]
    assert "Ability bias, disengaged (160 cell means)" in html
    assert "must not be used to choose" in html
    assert rg.__version__ in html
    assert not re.search(r'(src|href)="(?!#|data:)', html)
    assert (tmp_path / "figures" / "bias_engaged.pdf").read_bytes().startswith(b"%PDF")
    assert len(list((tmp_path / "figures").glob("*.svg"))) == 6


def test_outcome_plot_shows_means_and_confidence_intervals(tmp_path):
    results = run_study(build_small_study(analyses=["naive"]), tmp_path)
    _, bars, means = rg.plot(results, "rmse").axes[0].lines
    rmse, half_width = results.summary["rmse"], results.summary["rmse_mcse"] * stats.t.ppf(0.975, 5)
    assert_allclose(means.get_xydata(), results.summary.select("guess_rate", "rmse"))
    assert_allclose(bars.get_ydata().reshape(2, 3)[:, :2].T, [rmse - half_width, rmse + half_width])


@pytest.mark.parametrize(
    "factors",
    [
        {},
        {"guess_items": ["last", "random"], "keep_effortful": [False, True]},
        {"focal_guess_rate": [None, 0.5]},
        dict.fromkeys(
            ("chance", "guess_rate", "correlation", "time_sd", "speed_sd", "disengaged_share"), (0.2, 0.4)
        ),
    ],
)
def test_study_report_renders_for_each_factor_layout(tmp_path, factors):
    results = run_study(
        build_small_study(replications=1, factors=factors, outcomes=["rmse", "gap_bias"]), tmp_path
    )
    html = rg.report(results, tmp_path / "mine.html").read_text()
    assert html.count("<svg") == 1
    assert ("Averaged over chance" in html) == (len(factors) == 6)


def test_report_command_marks_incomplete_study(tmp_path, capsys):
    run_study(build_small_study(), tmp_path, shard=(1, 5))
    main(["report", str(tmp_path)])
    assert "UNFINISHED" in capsys.readouterr().out
    assert "UNFINISHED" in (tmp_path / "report.html").read_text()
    assert not pl.read_csv(tmp_path / "summary.csv")["finished"].any()


def test_study_report_escapes_user_supplied_names(tmp_path):
    name = "<script>$x^$</script>"
    run_study(
        build_small_study(name=name, analyses={name: lambda sample: {f"../{name}": 1.0}}, outcomes=[]),
        tmp_path / "out",
    )
    main(["report", str(tmp_path / "out")])
    assert "<script>" not in (tmp_path / "out" / "report.html").read_text()
    assert len(list((tmp_path / "out" / "figures").iterdir())) == 2


def test_fit_report_raises_on_existing_file(tmp_path):
    fit = rg.fit(rg.simulate(1, persons=200, items=8).data)
    assert len(rg.plot(fit).axes[0].lines) == 8
    assert "i8" in rg.report(fit, tmp_path / "fit.html").read_text()
    with pytest.raises(rg.RgfastError, match="already exists"):
        rg.report(fit, tmp_path / "fit.html")
