"""`reporting` and `cli` only format results and parse arguments: every analysis is in a lower layer."""

import sys
from contextlib import contextmanager
from fnmatch import fnmatchcase

import pytest

import rgfast as rg
from rgfast.cli import main
from rgfast.generation.tables import build_sample_tables
from rgfast.missing.comparison.report_data import compute_comparison_report_data
from rgfast.pipeline.report_data.flags import compute_flag_report_data
from rgfast.pipeline.report_data.models import compute_fit_report_data
from rgfast.pipeline.report_data.scoring import compute_scoring_report_data
from rgfast.pipeline.scoring_result import Scoring
from rgfast.reporting.fit import build_fit_page
from rgfast.reporting.missing.comparisons import build_comparison_page
from rgfast.reporting.scoring.document import build_flags_page, build_scoring_page
from rgfast.reporting.study.document import build_study_page
from rgfast.reporting.study.layout import FacetLayout
from rgfast.study.report_data import compute_study_report_data
from support import ROOT
from support.import_graphs import build_python_graph
from support.missing import run_comparison
from support.studies import build_small_study, run_study

FORMATTING_MODULES = ("base", "base.*", "errors", "reporting", "reporting.*")
# Modules that describe a design or parse a name, and estimate nothing.
DESCRIPTIVE_MODULES = (
    "missing.designs.design",
    "tables.column_selection",
    "study.design",
    "study.outcome_names",
)
# The report records, and the modules that export the result types and the public functions.
RESULT_MODULES = (
    *("pipeline.report_data.*", "missing.*.report_data", "study.report_data"),
    *("data", "inference.group_estimates", "models", "pipeline", "missing", "generation", "study"),
)
FILE_MODULES = (
    *("tables.*", "pipeline.inputs", "pipeline.scoring_result"),
    *("missing.imputation.export", "generation.tables", "study.template"),
)
ALLOWED_IMPORTS = {
    "reporting": (*FORMATTING_MODULES, *DESCRIPTIVE_MODULES, *RESULT_MODULES),
    "cli": (*FORMATTING_MODULES, *RESULT_MODULES, *FILE_MODULES, "cli", "cli.*"),
}


def select_disallowed(module_names, patterns):
    return {name for name in module_names if not any(fnmatchcase(name, pattern) for pattern in patterns)}


@pytest.mark.parametrize("package", ALLOWED_IMPORTS)
def test_package_imports_no_estimation_module_or_core(package):
    imported_names = {
        ".".join(imported[1:])
        for module, imports in build_python_graph(ROOT / "python" / "rgfast").items()
        if module[1:2] == (package,)
        for imported in imports
    }
    assert "pipeline.report_data.scoring" in imported_names
    assert select_disallowed(imported_names, ALLOWED_IMPORTS[package]) == set()


@contextmanager
def record_called_modules():
    """Yield a set that receives the module, without "rgfast.", of each rgfast function called in the block.

    Calls of the compiled core's functions and methods are recorded as "_core".
    """
    monitoring, module_names, tool_id = sys.monitoring, set(), 4

    def record_python_call(code, offset):
        package, _, module_name = sys._getframe(1).f_globals.get("__name__", "").partition(".")
        if package == "rgfast":
            module_names.add(module_name)
            monitoring.set_local_events(tool_id, code, monitoring.events.CALL)
        return monitoring.DISABLE

    def record_core_call(code, offset, function, first_argument):
        owner = getattr(function, "__objclass__", function)
        if getattr(owner, "__module__", None) == "rgfast._core":
            module_names.add("_core")

    monitoring.use_tool_id(tool_id, __name__)
    try:
        monitoring.register_callback(tool_id, monitoring.events.PY_START, record_python_call)
        monitoring.register_callback(tool_id, monitoring.events.CALL, record_core_call)
        monitoring.set_events(tool_id, monitoring.events.PY_START)
        monitoring.restart_events()
        yield module_names
    finally:
        monitoring.free_tool_id(tool_id)


def assert_only_formats(build_page, *arguments, extra_modules=()):
    with record_called_modules() as module_names:
        assert "<svg" in build_page(*arguments).render_html()
    assert "reporting.page" in module_names
    assert select_disallowed(module_names, (*FORMATTING_MODULES, *extra_modules)) == set()


@pytest.fixture(scope="module")
def sample():
    return rg.simulate(1, persons=200, items=6, guess_rate=0.4, guess_items="random", focal_share=0.4)


@pytest.fixture(scope="module")
def scoring(sample):
    return rg.score(sample.data)


def test_recorder_detects_estimation_and_core_calls(scoring):
    with record_called_modules() as module_names:
        scoring.fit.item_fit()
    assert {"irt.diagnostics", "_core"} <= module_names


def test_scoring_page_runs_no_analysis(scoring):
    report_data = compute_scoring_report_data(scoring)
    assert None not in (report_data.groups, report_data.response_times, report_data.sensitivity)
    assert_only_formats(build_scoring_page, report_data)


def test_fit_and_flag_pages_run_no_analysis(scoring):
    assert_only_formats(build_fit_page, compute_fit_report_data(scoring.fit))
    assert_only_formats(build_flags_page, compute_flag_report_data(scoring.flags))


def test_comparison_page_runs_no_analysis():
    report_data = compute_comparison_report_data(run_comparison())
    assert_only_formats(build_comparison_page, report_data, extra_modules=DESCRIPTIVE_MODULES)


def test_study_page_runs_no_analysis(tmp_path):
    results = run_study(build_small_study(replications=2, outcomes=["rmse"]), tmp_path)
    layout = FacetLayout.from_results(results)
    report_data = compute_study_report_data(results, layout.averaged)
    assert report_data.anovas
    assert_only_formats(build_study_page, report_data, layout, extra_modules=DESCRIPTIVE_MODULES)


def test_score_defers_report_analyses(sample):
    with record_called_modules() as module_names:
        rg.score(sample.data, sample.flags)
    assert "pipeline.scoring" in module_names
    assert not module_names & {"guessing.checks", "inference.plausible_values", "pipeline.sensitivity"}


def test_score_command_writes_nothing_if_last_analysis_fails(tmp_path, monkeypatch, sample):
    def raise_memory_limit(scoring):
        raise rg.ResourceLimitError("sensitivity refused")

    monkeypatch.setattr(Scoring, "sensitivity", property(raise_memory_limit))
    build_sample_tables(sample)["responses"].write_csv(tmp_path / "log.csv")
    with pytest.raises(SystemExit, match="sensitivity refused"):
        main(["score", str(tmp_path / "log.csv"), "--out", str(tmp_path / "out")])
    assert not (tmp_path / "out").exists()
