"""Coverage-guided fuzzing of `rg.read`. It needs atheris, and is not part of the test suite.

PYTHONPATH=tests python tests/fuzz/reader.py -max_total_time=300
"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["rgfast"]):
    import rgfast.data  # noqa: F401  The package itself imports lazily.
    from support.acceptance import AcceptanceCounter
    from support.logs import CELL_VALUES, COLUMN_NAMES, READ_OPTIONS, assert_read_valid_or_rejected

COLUMN_PREFIXES = ((), ("id", "item", "resp"), ("q1", "q2"), ("id", "q1", "q1_time"))


def choose_value(provider, values):
    return provider.PickValueInList(list(values))


def generate_log(provider):
    """Random bytes rarely parse as a table, so 7 of 8 inputs select from fixed column names and values."""
    if provider.ConsumeIntInRange(0, 7) == 7:
        return provider.ConsumeBytes(provider.remaining_bytes())
    separator = choose_value(provider, ",;\t|")
    rows = [
        [
            *choose_value(provider, COLUMN_PREFIXES),
            *(choose_value(provider, COLUMN_NAMES) for _ in range(provider.ConsumeIntInRange(0, 4))),
        ]
    ]
    while provider.remaining_bytes() and rows[0]:
        rows.append([choose_value(provider, CELL_VALUES) for _ in rows[0]])
    return "\n".join(map(separator.join, rows)).encode()


def main():
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "log.csv")

        def test_one_input(fuzz_input):
            provider = atheris.FuzzedDataProvider(fuzz_input)
            options = choose_value(provider, READ_OPTIONS) | choose_value(provider, READ_OPTIONS)
            path.write_bytes(generate_log(provider))
            assert_read_valid_or_rejected(AcceptanceCounter(), path, **options)

        atheris.Setup(sys.argv, test_one_input)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
