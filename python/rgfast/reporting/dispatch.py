"""The entry points `plot` and `report`, which dispatch on the result type."""

# Annotations stay strings, so that `inspect.signature` works without importing Matplotlib.
from __future__ import annotations

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rgfast.base import files
from rgfast.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from rgfast.reporting.renderer import Renderer

# The modules that define `RENDERERS`. They are imported in order until one supports the result type, so
# that a scoring report does not import `study`.
_RENDERER_MODULES = (
    "fit",
    "groups",
    "scoring.document",
    "missing.designs",
    "missing.imputations",
    "missing.items",
    "missing.comparisons",
    "study.document",
)


def plot(result: object, outcome: str | None = None) -> Figure:
    """Draw the main figure of a result.

    | `result` | figure |
    |---|---|
    | `Fit`, `Calibration` | item characteristic curves, test information and conditional reliability |
    | `Flags` | response-time effort by examinee, and the flag rate by item |
    | `Scoring` | response times and thresholds by item; without them, item characteristic curves |
    | `PlausibleValues` | group means and differences, with 95% intervals |
    | `Design`, `Missingness` | the blocks on each form, and the covariance coverage |
    | `Imputations` | the trace and autocorrelation of the worst linear function |
    | `Dif` | proportion correct and uniform DIF by item position |
    | `Comparison` | as for `Dif`; without dichotomous items, Cohen's d by scale |
    | `Results` | the mean of `outcome` in each condition, with 95% Monte Carlo intervals |

    Parameters
    ----------
    result
        An object of one of the types in the table.
    outcome
        For `Results` only: one of `Results.outcomes`. The default is the first.

    Returns
    -------
    matplotlib.figure.Figure
        The figure. A notebook displays it without pyplot, and its `savefig` method writes it to a file.

    Raises
    ------
    InputError
        If the type of `result` is unsupported, `result` has no such `outcome`, or an `Imputations` has no
        chains because no value was imputed.

    Examples
    --------
    >>> figure = rg.plot(rg.Calibration.from_items({"b": [-1, 0, 1]}))
    >>> [axes.get_ylabel() for axes in figure.axes]
    ['Probability of a correct response', 'Information', 'Reliability']
    """
    renderer = _find_renderer(result)
    if outcome is None:
        return renderer.plot(result)
    if renderer.plot_outcome is None:
        raise InputError(
            f"outcome is {outcome!r}, but it applies only to the Results of a study, and result has type "
            f"{type(result).__name__}. Omit outcome."
        )
    return renderer.plot_outcome(result, outcome)


def report(result: object, path: files.PathLike, *, overwrite: bool = False) -> Path:
    """Write a self-contained HTML report of a result, with its tables, figures and notes.

    Parameters
    ----------
    result
        A `Fit`, `Calibration`, `Flags`, `Scoring`, `PlausibleValues`, `Design`, `Missingness`,
        `Imputations`, `Dif`, `Comparison` or `Results`.
    path
        The output file. Missing parent directories are created.
    overwrite
        Whether to replace an existing file.

    Returns
    -------
    pathlib.Path
        The file written.

    Raises
    ------
    InputError
        If the type of `result` is unsupported, the file exists and `overwrite` is false, or the file cannot
        be written.

    Examples
    --------
    >>> rg.report(rg.design("three-form", 9), "design.html").name
    'design.html'
    """
    path = Path(path)
    if not overwrite:
        files.ensure_paths_absent([path], "Pass overwrite=True to replace it.")
    files.write_file(path, _find_renderer(result).build_page(result).render_html())
    return path


def _find_renderer(result: object) -> Renderer[Any]:
    supported_type_names = []
    for module_name in _RENDERER_MODULES:
        renderers: tuple[Renderer[Any], ...] = import_module(f"rgfast.reporting.{module_name}").RENDERERS
        for renderer in renderers:
            if isinstance(result, renderer.result_type):
                return renderer
            supported_type_names.append(renderer.result_type.__name__)
    raise InputError(
        f"result has type {type(result).__name__}, which has no figure or report. The supported types are "
        f"{', '.join(supported_type_names)}."
    )
