"""Conversion of a simulated sample to output tables."""

import numpy as np
import polars as pl

from rgfast._core import MISSING
from rgfast.data import Flags, ResponseData
from rgfast.data.flags import get_flag_matrix
from rgfast.data.responses import get_dataset
from rgfast.generation.sample import Sample


def build_sample_tables(sample: Sample) -> dict[str, pl.DataFrame]:
    """Return the tables by file stem: matrices for a complete design, and otherwise a long-format log."""
    assert sample.flags is not None
    assert sample.items is not None
    is_complete = get_flag_matrix(sample.flags).packed_flags.count_by_item().sum() == np.prod(
        sample.data.shape
    )
    observed = (_build_matrix_tables if is_complete else _build_log_table)(sample.data, sample.flags)
    return observed | {"truth": sample.truth, "items": sample.items}


def _build_matrix_tables(data: ResponseData, flags: Flags) -> dict[str, pl.DataFrame]:
    matrices = {
        "responses": (data.responses, pl.Int8),
        "times": (data.times, pl.Float64),
        "flags": (flags.matrix, pl.Int8),
    }
    person_table = _build_person_table(data)
    return {
        name: (person_table if name == "responses" else person_table.select("person")).hstack(
            pl.DataFrame(values, data.items, orient="row", nan_to_null=True).cast(dtype)
        )
        for name, (values, dtype) in matrices.items()
    }


def _build_person_table(data: ResponseData) -> pl.DataFrame:
    """Return the person columns, under the names that `read` detects."""
    columns = {
        "person": get_dataset(data).labels.persons,
        "group": data.context.groups,
        "weight": data.context.weights,
    }
    return pl.DataFrame({name: column for name, column in columns.items() if column is not None})


def _build_log_table(data: ResponseData, flags: Flags) -> dict[str, pl.DataFrame]:
    """Return a row per administered item. An omission has a null response and a null time."""
    dataset, packed_flags = get_dataset(data), get_flag_matrix(flags).packed_flags
    cells = packed_flags.to_cells()
    person_indices, item_indices, flag = cells.person_indices, cells.item_indices, cells.categories
    response, time = packed_flags.look_up_categories(dataset.packed_responses), np.full(len(flag), np.nan)
    time[response != MISSING] = dataset.observed_times
    columns = {
        "item": pl.Series(data.items).gather(item_indices),
        "response": pl.Series(response).replace(MISSING, None),
        "time": pl.Series(time, nan_to_null=True),
        "flag": flag,
    }
    person_table = _build_person_table(data)[person_indices]
    return {
        "log": pl.DataFrame([person_table["person"], *pl.DataFrame(columns), *person_table.drop("person")])
    }
