"""The `rgfast` command. Each subcommand imports its dependencies lazily, to reduce startup time."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence

from cyclopts import App

from rgfast.base.version import __version__
from rgfast.cli import compare, design, impute, score, simulate, studies
from rgfast.errors import RgfastError

app = App(
    name="rgfast",
    help="Simulation, item response modelling and scoring for tests with rapid guessing.",
    version=__version__,
    result_action="return_value",
)
app.command(studies.run_study, name="run")
app.command(studies.create_study_file, name="new")
app.command(studies.report_study, name="report")
app.command(simulate.simulate_sample, name="simulate")
app.command(score.score_log, name="score")
app.command(design.build_design, name="design")
app.command(impute.impute_file, name="impute")
app.command(compare.run_comparison, name="compare")


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line `arguments` (default `sys.argv[1:]`). Expected errors exit without a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Replace characters that stdout cannot encode.
    atexit.register(gc.freeze)  # Garbage collection at exit would add about 20% to a short run.
    try:
        app(arguments)
    except RgfastError as error:
        sys.exit(f"Error: {error}")
    except UnicodeEncodeError as error:
        sys.exit(f"Error: {error.object!a} is not valid text. Check the terminal's encoding.")
    except MemoryError:
        sys.exit("Error: Out of memory. Use fewer examinees, items or threads.")
    except BrokenPipeError:  # As in `rgfast ... | head`. Redirect stdout, or the flush at exit raises again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except OSError as error:
        sys.exit(f"Error: {error}")
