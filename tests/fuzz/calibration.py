"""Coverage-guided fuzzing of `Calibration.load`. It needs atheris, and is not part of the test suite.

PYTHONPATH=tests python tests/fuzz/calibration.py -max_total_time=300
"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["rgfast"]):
    from hardening.calibrations import (
        CALIBRATION_ERRORS,
        COLUMN_NAMES,
        EXTREME_NUMBERS,
        MALFORMED_VALUES,
        assert_load_valid_or_rejected,
        mutate_json,
        serialize_valid_calibrations,
    )

    import rgfast.models.calibration_schema  # noqa: F401  The package itself imports lazily.
    from support.acceptance import AcceptanceCounter

COLUMN_PREFIXES = (("d",), ("a", "b"), ("item", "a", "d"), ("a", "d1", "d2"), ("a_A", "a_B", "d"))


def generate_item_table(choose):
    column_names = [*choose(COLUMN_PREFIXES), *(choose(COLUMN_NAMES) for _ in range(choose(range(4))))]
    rows = [
        [choose(choose((EXTREME_NUMBERS, EXTREME_NUMBERS, MALFORMED_VALUES))) for _ in column_names]
        for _ in range(choose(range(5)))
    ]
    separator = choose(",;\t")
    return "\n".join(separator.join(map(str, row)) for row in [column_names, *rows])


def main():
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)

        def test_one_input(fuzz_input):
            provider = atheris.FuzzedDataProvider(fuzz_input)

            def choose(values):
                return provider.PickValueInList(list(values))

            path = directory / choose(("bank.json", "bank.csv"))
            text = (
                mutate_json(choose(serialize_valid_calibrations(directory)), choose)
                if path.suffix == ".json"
                else generate_item_table(choose)
            )
            content = bytearray(text.encode())
            # Random bytes rarely parse as a calibration, so they only overwrite part of a valid file.
            if choose(range(4)) == 3:
                start, patch = choose(range(len(content))), provider.ConsumeBytes(8)
                content[start : start + len(patch)] = patch
            path.write_bytes(content)
            assert_load_valid_or_rejected(AcceptanceCounter(CALIBRATION_ERRORS), path)

        atheris.Setup(sys.argv, test_one_input)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
