"""Acceptance rates, for tests in which a call may either succeed or reject its input.

Such a test would pass if every input were rejected, so it declares a minimum rate for each function:

    @pytest.mark.acceptance(fiml=0.3, errors=DATA_ERRORS)
    @given(matrices)
    def test_fiml(acceptance, matrix):
        if (fit := acceptance.call(rg.fiml, matrix)) is not None:
            ...

The rates are checked after the last example, and `pytest -rP` prints them. A minimum is about half of the
measured rate, because Hypothesis derives its examples from the source code as well as from the seed.
"""

from collections import Counter, defaultdict

import rgfast as rg

DATA_ERRORS = (rg.InputError, rg.IdentificationError)
"""The errors of an estimator on small data, which cannot exceed a resource limit."""


class AcceptanceCounter:
    """Counts outcomes by function name. An error that is not one of `errors` propagates.

    So does one whose cause is in `forbidden_causes`, because it usually wraps a programming error.
    """

    def __init__(self, errors=(rg.InputError,), forbidden_causes=(LookupError, AttributeError), **min_rates):
        self.errors, self.forbidden_causes, self.min_rates = errors, forbidden_causes, min_rates
        self.outcomes = defaultdict(Counter)

    def call(self, function, /, *arguments, **options):
        """Return the result, or None if the input is rejected."""
        outcomes = self.outcomes[function.__name__]
        try:
            result = function(*arguments, **options)
        except self.errors as error:
            if isinstance(error.__cause__, self.forbidden_causes):
                raise
            outcomes[type(error).__name__] += 1
            return None
        outcomes["accepted"] += 1
        return result

    def assert_min_rates(self):
        assert self.outcomes.keys() == self.min_rates.keys(), "every called function needs a minimum rate"
        for name, outcomes in self.outcomes.items():
            rate = outcomes["accepted"] / outcomes.total()
            print(summary := f"{name} accepted {rate:.0%} of its inputs: {dict(outcomes)}")
            assert rate >= self.min_rates[name], summary
