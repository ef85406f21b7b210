"""A study's output directory: a versioned manifest and content-addressed chunk files."""

import hashlib
import io
import json
import platform
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import polars as pl
import pydantic
from filelock import FileLock
from numpy.typing import NDArray

from rgfast import _core
from rgfast.base import files
from rgfast.base.forks import require_polars_threads
from rgfast.errors import InputError, ResourceLimitError
from rgfast.generation.streams import STREAM_VERSION
from rgfast.study.chunks import Chunk
from rgfast.study.design import StudyDesign
from rgfast.study.merging import find_incompatibilities, merge_designs

FORMAT, VERSION = "rgfast-study", 1
# Incremented whenever the flagging method "auto" changes its results.
AUTO_FLAGS_VERSION = 2
OUTPUT_NAMES = ("summary.csv", "replications.parquet", "report.html", "figures")
_CHUNK_NAME_PATTERN = re.compile(r"([0-9a-f]+)-(\d+)-(\d+)-([0-9a-f]+)\.parquet")


class Manifest(pydantic.BaseModel):
    format: str = FORMAT
    version: int = VERSION
    stream_version: int = STREAM_VERSION
    auto_flags_version: int = 1
    """The definition of flags="auto" in the stored rows. Manifests without this field have the first."""
    design: StudyDesign
    planned: dict[str, int]
    """The requested replication count by cell key. A merged design may have cells that no run requested."""
    environments: list[dict[str, str]]
    """The software environment of each run that started or resumed the study."""

    @pydantic.model_validator(mode="after")
    def _validate_planned_cells(self) -> Self:
        if not any(cell.key in self.planned for cell in self.design.cells):
            raise ValueError("none of the design's cells is planned")
        return self


class StoredChunk(NamedTuple):
    path: Path
    first_replication: int
    last_replication: int
    checksum: str

    def read_rows(self) -> pl.DataFrame | None:
        """Read the chunk's rows, or return None if the file is corrupt or missing."""
        if (
            not self.path.is_file()
            or _compute_checksum(content := files.read_bytes(self.path)) != self.checksum
        ):
            return None
        require_polars_threads("Reading a study's results")
        rows = pl.read_parquet(io.BytesIO(content))
        return (
            rows
            if (rows["replication"][0], rows["replication"][-1])
            == (self.first_replication, self.last_replication)
            else None
        )


class ResultStore:
    """Reads and writes the manifest and the chunk files of one output directory."""

    def __init__(self, path: files.PathLike) -> None:
        self.path = Path(path)
        self._manifest_path, self._chunk_directory = self.path / "manifest.json", self.path / "chunks"

    @contextmanager
    def acquire_lock(self) -> Iterator[None]:
        """Hold the file lock that prevents concurrent runs from modifying the manifest or the outputs."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            with FileLock(self.path / ".lock"):
                yield
        except OSError as error:
            raise InputError(f"Cannot write in {self.path}: {error.strerror or error}.") from error

    def read_manifest(self) -> Manifest:
        if not self._manifest_path.is_file():
            raise InputError(f"{self.path} is not a study directory: it has no manifest.json.")
        try:
            content = json.loads(files.read_bytes(self._manifest_path))
            if (content["format"], content["version"]) != (FORMAT, VERSION):
                raise InputError(
                    f"{self._manifest_path} is {content['format']} version {content['version']}, but this "
                    f"rgfast reads {FORMAT} version {VERSION}. If the file is newer, upgrade rgfast."
                )
            return Manifest.model_validate(content)
        except (ValueError, TypeError, KeyError, RecursionError, ResourceLimitError) as error:
            raise InputError(
                f"{self._manifest_path} is corrupt or is not an rgfast manifest. "
                "Restore it or use another output directory."
            ) from error

    def register_design(self, design: StudyDesign) -> None:
        """Write `design` to the manifest, merged with any stored design. Raise if they are incompatible."""
        with self.acquire_lock():
            stored_manifest, environments = None, [_describe_environment()]
            planned = dict.fromkeys((cell.key for cell in design.cells), design.replications)
            auto_flags_version = AUTO_FLAGS_VERSION
            if self._manifest_path.exists():
                stored_manifest = self.read_manifest()
                auto_flags_version = self._resolve_auto_flags_version(stored_manifest, design)
                python_version = (stored_manifest.environments or environments)[-1].get(
                    "python", platform.python_version()
                )
                reasons = list(
                    dict.fromkeys(find_incompatibilities(stored_manifest.design, design, python_version))
                )
                if stored_manifest.stream_version != STREAM_VERSION:
                    reasons.append(
                        f"its random streams are version {stored_manifest.stream_version}, "
                        f"not {STREAM_VERSION}"
                    )
                if reasons:
                    raise InputError(
                        f"{self.path} contains a different study: {'; '.join(reasons)}. "
                        "Use another output directory."
                    )
                planned = stored_manifest.planned | {
                    key: max(count, stored_manifest.planned.get(key, 0)) for key, count in planned.items()
                }
                design = merge_designs(stored_manifest.design, design)
                environments = stored_manifest.environments + [
                    environment
                    for environment in environments
                    if environment not in stored_manifest.environments
                ]
            else:
                output_paths = [self._chunk_directory, *(self.path / name for name in OUTPUT_NAMES)]
                files.ensure_paths_absent(
                    output_paths, "The directory has no manifest.json, so use another output directory."
                )
            manifest = Manifest(
                auto_flags_version=auto_flags_version,
                design=design,
                planned=planned,
                environments=environments,
            )
            if stored_manifest is None or manifest.model_dump() != stored_manifest.model_dump():
                files.write_file(self._manifest_path, manifest.model_dump_json(indent=1) + "\n")

    def _resolve_auto_flags_version(self, stored: Manifest, design: StudyDesign) -> int:
        """Return the version to store. Raise if running `design` would mix rows of two versions."""
        if not _uses_auto_flags(stored.design):
            return AUTO_FLAGS_VERSION
        if stored.auto_flags_version != AUTO_FLAGS_VERSION and _uses_auto_flags(design):
            raise InputError(
                f'{self.path} has results for flags="auto" from a release of rgfast that selected other '
                "thresholds, so new replications would not be comparable with them. Use another output "
                "directory, or finish the study with the release that started it. `rgfast report` still "
                "opens the stored results."
            )
        return stored.auto_flags_version

    def write_chunk(self, chunk: Chunk, content: bytes) -> None:
        first, last = chunk.replications[0], chunk.replications[-1]
        files.write_file(
            self._chunk_directory
            / f"{chunk.generating_condition.key}-{first}-{last}-{_compute_checksum(content)}.parquet",
            content,
        )

    def list_chunks(self) -> dict[str, list[StoredChunk]]:
        """Return the stored chunks by generating condition key, sorted by first replication."""
        chunks_by_key = defaultdict(list)
        for path in self._chunk_directory.glob("*.parquet"):
            if name_match := _CHUNK_NAME_PATTERN.fullmatch(path.name):
                chunks_by_key[name_match[1]].append(
                    StoredChunk(path, int(name_match[2]), int(name_match[3]), name_match[4])
                )
        return {
            key: sorted(chunks, key=lambda chunk: (chunk.first_replication, chunk.path))
            for key, chunks in chunks_by_key.items()
        }

    def find_completed_replications(self, design: StudyDesign) -> dict[str, NDArray[np.bool_]]:
        """Return, by cell key, a mask of the replications that are stored with a valid checksum."""
        completed_masks = {cell.key: np.zeros(design.replications, np.bool_) for cell in design.cells}
        stored_chunks = self.list_chunks()
        for chunk in (
            chunk
            for generating_condition in design.generating_conditions
            for chunk in stored_chunks.get(generating_condition.key, ())
        ):
            if (rows := chunk.read_rows()) is not None:
                for key in completed_masks.keys() & rows["cell"].unique().to_list():
                    completed_masks[key][chunk.first_replication - 1 : chunk.last_replication] = True
        return completed_masks


def _uses_auto_flags(design: StudyDesign) -> bool:
    return any(str(cell.settings.get("flags")).strip().lower() == "auto" for cell in design.cells)


def _compute_checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _describe_environment() -> dict[str, str]:
    return {
        "rgfast": _core.__version__,
        "python": platform.python_version(),
        **{package: version(package) for package in ("numpy", "polars")},
        "platform": f"{platform.system()} {platform.machine()}",
        "simd": _core.get_simd_level(),
    }
