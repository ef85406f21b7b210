import numpy as np
import polars as pl
import pytest

import rgfast as rg
from rgfast import missing, pooling
from rgfast.base.display import View

MARKUP = "<script>&"


def test_view_renders_same_parts_in_text_and_escaped_html():
    table = pl.DataFrame({MARKUP: [MARKUP], "value": [0.12345]})
    view = View(f"first\n{MARKUP}", table, (f"last {MARKUP}",), subviews=[View("second", table)])
    for rendered in (view.to_text(), view.to_html()):
        assert (
            rendered.index("first")
            < rendered.index("0.123")
            < rendered.index("second")
            < rendered.index("last")
        )
        assert "0.1234" not in rendered
    assert view.to_text().count(MARKUP) == view.to_html().count("&lt;script&gt;&amp;") == 6


def test_view_truncates_long_table_to_head_and_tail():
    html = View("Long", pl.DataFrame({"row": range(1000, 2000)}), max_row_count=4).to_html()
    assert [row for row in range(1000, 2000) if str(row) in html] == [1000, 1001, 1998, 1999]


@pytest.mark.parametrize(
    "build_result",
    [
        rg.fiml,
        rg.impute,
        rg.dif,
        rg.compare_forms,
        missing.read_design,
        missing.available_cases,
        lambda table: missing.moments(table, "pairwise"),
        lambda _: rg.design("three-form", 9),
        lambda _: rg.pool([1, 2], [1, 1]),
        lambda _: pooling.d2([1, 2], 1),
        lambda _: pooling.pool_correlations([0.1, 0.2], 50),
    ],
)
def test_result_repr_html_contains_heading_and_table(build_result):
    scores = np.random.default_rng(1).integers(0, 2, (100, 4))
    result = build_result(pl.DataFrame(scores, list("abcd")).with_columns(group=np.arange(100) % 2))
    assert repr(result).splitlines()[0] in result._repr_html_()
    assert "<table" in result._repr_html_()


def test_plot_renders_png_without_figure_manager():
    figure = rg.plot(rg.design("three-form", 9))
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert figure.canvas.manager is None
