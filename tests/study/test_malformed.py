"""A malformed study file or output directory raises RgfastError."""

import json
import math
import shutil

import pytest

import rgfast as rg
from rgfast.cli import main
from rgfast.study import get_study_design
from support.studies import SMALL_DEFINITION, build_small_study, run_study

INVALID_VALUES = [
    None,
    True,
    -1,
    0,
    1.5,
    math.nan,
    10**30,
    "",
    "a:b",
    "\0.py:f",
    [],
    [[]],
    [None],
    {},
    {"a": 1},
]


def generate_mutations(tree, depth):
    """Yield a description and a copy of `tree` for each removal or replacement of one entry."""
    for key, subtree in tree.items():
        yield f"{key} removed", {name: value for name, value in tree.items() if name != key}
        yield from ((f"{key}={value!r}", tree | {key: value}) for value in INVALID_VALUES)
        if isinstance(subtree, dict) and depth > 1:
            yield from (
                (f"{key}.{description}", tree | {key: mutated})
                for description, mutated in generate_mutations(subtree, depth - 1)
            )


def assert_raises_only_rgfast_error(acceptance, operation, cases):
    unexpected_errors = []
    for description, case in cases:
        try:
            acceptance.call(operation, case)
        except Exception as error:
            unexpected_errors.append(f"{description}: {error!r:.90}")
    assert not unexpected_errors, "\n".join(unexpected_errors)


@pytest.mark.acceptance(build_cell_table=0.1, errors=(rg.InputError, rg.ResourceLimitError))
def test_study_raises_only_rgfast_error_on_mutated_definition(acceptance):
    definition = SMALL_DEFINITION | {
        "name": "mine",
        "seed": 1,
        "outcomes": ["bias"],
        "factors": {"guess_rate": [0.2], "approach": ["naive"]},
        "generate": {"persons": 50, "item_bank": None},
        "analyses": {"naive": {"scores": "eap"}, "mine": {"function": "statistics:fmean"}},
    }

    def build_cell_table(case):
        return get_study_design(rg.Study(**case)).cell_table

    build_cell_table(definition)
    assert_raises_only_rgfast_error(acceptance, build_cell_table, generate_mutations(definition, 3))


@pytest.fixture(scope="module")
def finished_study(tmp_path_factory):
    study = build_small_study(
        replications=1, factors={"guess_rate": [0.2]}, analyses=["naive"], outcomes=["bias"]
    )
    return study, run_study(study, tmp_path_factory.mktemp("study")).path


# The reader reports a missing manifest key from a KeyError.
@pytest.mark.acceptance(resume_with_manifest=0.04, forbidden_causes=())
def test_resume_raises_only_rgfast_error_on_mutated_manifest(acceptance, finished_study, tmp_path):
    shutil.copytree(finished_study[1], tmp_path, dirs_exist_ok=True)
    path = tmp_path / "manifest.json"

    def resume_with_manifest(manifest):
        path.write_text(json.dumps(manifest))
        repr(rg.Results(tmp_path))
        run_study(finished_study[0], tmp_path)

    assert_raises_only_rgfast_error(
        acceptance, resume_with_manifest, generate_mutations(json.loads(path.read_text()), 3)
    )


@pytest.mark.parametrize("corruption", ["empty", "directory", "renamed"])
def test_run_recomputes_invalid_chunk_file(finished_study, tmp_path, corruption):
    shutil.copytree(finished_study[1], tmp_path, dirs_exist_ok=True)
    [chunk] = (tmp_path / "chunks").iterdir()
    if corruption == "empty":
        chunk.write_bytes(b"")
    elif corruption == "directory":
        chunk.unlink()
        chunk.with_name(chunk.name[:-24] + "0.parquet").mkdir()
    else:
        chunk.rename(chunk.with_name(chunk.name.replace("-1-1-", "-0-1-")))
    assert run_study(finished_study[0], tmp_path).summary.equals(rg.Results(finished_study[1]).summary)


@pytest.mark.parametrize(
    "arguments",
    [
        ["--shard", "1/" + "9" * 5000],
        ["--set", "persons=" + "[" * 5000],
        ["--set", "item_bank=a\0"],
        ["--set", "self=1"],
        ["--set", "item_bank=" + "a" * 300],
        ["--set", "approach=na\udcefve"],
        ["--replications", "4000000"],
    ],
    ids=["shard", "nested", "path", "self", "long", "encoding", "replications"],
)
def test_run_command_validates_options_before_creating_directory(arguments, tmp_path):
    with pytest.raises(SystemExit, match="Error: "):
        main(["run", "rios-deng", "--out", str(tmp_path / "out"), *arguments])
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("text", ["seed = " + "9" * 5000, "name = " + "[" * 5000], ids=["long", "nested"])
def test_load_raises_on_toml_beyond_parser_limits(text, tmp_path):
    (tmp_path / "study.toml").write_text(text)
    with pytest.raises(rg.RgfastError, match="not valid TOML"):
        rg.Study.load(tmp_path / "study.toml")
