import re

import polars as pl
import pytest

import rgfast as rg
from rgfast.cli import main
from support import missing, run_command
from support.missing import DATA_DIRECTORY, generate_normal_data, load_table

SIX_FORM = DATA_DIRECTORY / "six_form.csv"
SHORT_CHAIN_ARGUMENTS = ("--m", 3, "--burn-in", 8)


def run_cli(*arguments):
    main([str(argument) for argument in arguments])


def test_design_command_writes_forms_and_assignment(tmp_path):
    run_cli("design", "three-form", "--items", 100, "--common", 25, "--persons", 30, "--out", tmp_path)
    assert pl.read_csv(tmp_path / "forms.csv").row(100) == ("XBC", 26, "B", "i51")
    assert pl.read_csv(tmp_path / "assignment.csv")["form"].value_counts()["count"].to_list() == [10] * 3
    assert "<svg" in (tmp_path / "report.html").read_text()


def test_design_command_builds_custom_design_and_recovers_design_from_data(tmp_path, capsys):
    run_cli("design", "--block", "A=q1,q2", "--block", "B=q3", "--block", "C=q4", "--forms", "AB,BC")
    assert "A-q4 are not identified" in capsys.readouterr().out
    run_cli("design", "--data", SIX_FORM, "--items", "i01:i66", "--out", tmp_path)
    assert pl.read_csv(tmp_path / "missingness.csv").row(0)[:4] == ("AB", 172, 33, 0.5)


def test_impute_command_matches_api_and_requires_overwrite_flag(tmp_path):
    run_cli("impute", SIX_FORM, "--out", tmp_path, "--layout", "sas", *SHORT_CHAIN_ARGUMENTS)
    written = pl.read_csv(tmp_path / "imputations.csv")
    assert written.equals(rg.impute(load_table(), 3, burn_in=8).long("sas"))
    with pytest.raises(SystemExit, match="Pass --overwrite"):
        run_cli("impute", SIX_FORM, "--out", tmp_path, *SHORT_CHAIN_ARGUMENTS)
    run_cli("impute", SIX_FORM, "--out", tmp_path / "imputations.csv", "--overwrite", *SHORT_CHAIN_ARGUMENTS)
    assert pl.read_csv(tmp_path / "imputations.csv").height == 4 * 1243
    with pytest.raises(SystemExit, match="itself"):
        run_cli("impute", tmp_path / "imputations.csv", "--out", tmp_path, "--overwrite")


def test_compare_command_writes_tables_and_escaped_self_contained_report(tmp_path, capsys):
    name, input_path, output_directory = "=<script>$x$", tmp_path / "data.csv", tmp_path / "out"
    load_table().with_columns(pl.col("condition").replace("short", name)).fill_null(-9).write_csv(
        input_path, separator=";"
    )
    scales = ("--scale", "effort=effort*", "--scale", "importance=importance1:importance5")
    run_cli(
        "compare",
        input_path,
        "--out",
        output_directory,
        *scales,
        "--missing",
        -9,
        "--min-effort",
        "13,15",
        *SHORT_CHAIN_ARGUMENTS,
    )
    assert pl.read_csv(output_directory / "reliability.csv").equals(missing.run_comparison().reliability)
    assert pl.read_csv(output_directory / "means.csv")["group"][1] == f"'{name}"
    assert pl.read_csv(output_directory / "filtering.csv").height == 2
    html = (output_directory / "report.html").read_text()
    assert (html.count("<svg"), "<script" in html, "&lt;script&gt;$x$" in html) == (3, False, True)
    assert not re.search(r'(src|href)="(?!#|data:)', html)
    run_cli("compare", SIX_FORM, "--out", output_directory, "--overwrite", *SHORT_CHAIN_ARGUMENTS)
    assert "filtering.csv is not from this run" in capsys.readouterr().out


def test_plot_and_report_accept_each_result_type(tmp_path):
    ratings = rg.compare_forms(load_table("six_form_complete"), items="effort*")
    results = [
        ratings,
        missing.run_comparison().dif,
        rg.impute(generate_normal_data(1, 50, 3, 0.1)),
        ratings.missingness,
    ]
    for index, result in enumerate([*results, rg.design("matrix", 200, blocks=50)]):
        assert rg.plot(result).axes
        assert "<table>" in rg.report(result, tmp_path / f"{index}.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("design", "six-form"), "Give --items"),
        (("design", "bib", "--data", SIX_FORM), "cannot be combined with"),
        (("impute", "absent.csv"), "absent.csv"),
        (("impute", SIX_FORM, "--ridge", "big"), "must be a number"),
        (("impute", SIX_FORM, "--layout", "spss"), "mice, sas"),
        (("compare", SIX_FORM, "--scale", "effort"), "NAME=ITEM1,ITEM2"),
        (("compare", DATA_DIRECTORY / "small_mvn.csv"), "defines the two groups"),
    ],
)
def test_commands_write_no_files_on_invalid_input(arguments, message, tmp_path):
    with pytest.raises(SystemExit, match=message):
        run_cli(*arguments, "--out", tmp_path / "out")
    assert list(tmp_path.iterdir()) == []


def test_compare_command_prints_error_and_exits_with_status_1(tmp_path):
    process = run_command("compare", SIX_FORM, "--group", "form", "--out", tmp_path)
    assert (process.returncode, process.stderr.startswith("Error: The column 'form' has 7 values")) == (
        1,
        True,
    )


def test_compare_command_rejects_file_as_output_directory_before_reading_input(tmp_path):
    (tmp_path / "out").touch()
    with pytest.raises(SystemExit, match="out is a file"):
        main(["compare", "absent.csv", "--out", str(tmp_path / "out")])
