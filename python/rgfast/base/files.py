"""File I/O with atomic writes, so that a reader never sees a partially written file."""

import math
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from rgfast.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yields a temporary path to write to, then syncs it to disk and renames it to `path`."""
    temporary_path = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary_path
            with temporary_path.open("rb+") as file:
                os.fsync(file.fileno())
            temporary_path.replace(path)
        finally:
            temporary_path.unlink(missing_ok=True)
    except (OSError, pl.exceptions.ComputeError) as error:
        raise InputError(f"Cannot write {path}: {getattr(error, 'strerror', None) or error}.") from error


def write_file(path: Path, content: str | bytes) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content.encode() if isinstance(content, str) else content)


def read_bytes(path: PathLike) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except ValueError as error:
        raise InputError(f"{str(path)!r} is not a file name: {error}.") from error


def read_text(path: PathLike) -> str:
    """Decodes `path` as UTF-8, UTF-16 or Windows-1252."""
    from charset_normalizer import from_bytes

    # charset-normalizer rates digits and separators as noise, so `threshold` is disabled and any encoding
    # that decodes is accepted. UTF-8 takes priority because other encodings are rarely valid UTF-8.
    matches = from_bytes(read_bytes(path), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=math.inf)
    if not matches:
        raise InputError(f"{path} is not a text file.")
    return str(min(matches, key=lambda match: match.encoding != "utf_8"))


def ensure_paths_absent(paths: Iterable[Path], remedy: str) -> None:
    for path in paths:
        if path.exists():
            raise InputError(f"{path} already exists. {remedy}")


def write_csv(path: Path, tables: pl.DataFrame | Iterable[pl.DataFrame]) -> None:
    """Writes one table, or the vertical concatenation of tables with identical columns.

    Text that a spreadsheet would evaluate as a formula is escaped with a leading apostrophe.
    """
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        for table_index, table in enumerate([tables] if isinstance(tables, pl.DataFrame) else tables):
            escaped_names = (
                pl.Series(table.columns).to_frame("name").select(_escape_formula(pl.col("name"))).to_series()
            )
            column_mapping = dict(zip(table.columns, escaped_names, strict=True))
            escaped_table = table.with_columns(_escape_formula(pl.col(pl.String))).rename(column_mapping)
            escaped_table.write_csv(file, include_header=not table_index)


def _escape_formula(text: pl.Expr) -> pl.Expr:
    is_formula = text.str.contains(r"^\s*[=+@-]") & ~text.str.contains(r"^[+-]?[\d.]+([eE][+-]?\d+)?$")
    return pl.when(is_formula).then(text.str.replace("^", "'")).otherwise(text)
