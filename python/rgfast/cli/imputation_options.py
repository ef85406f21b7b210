"""The options shared by the `impute` and `compare` commands."""

from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import Parameter

from rgfast.cli.options import NumberList, RepeatedOption, parse_numbers


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class ImputationOptions:
    """The options of the imputation.

    Args:
        items: The items, as comma-separated names, patterns such as 'i*' or ranges such as i01:i66.
            Defaults to every column that is not detected as an identifier or a label.
        auxiliary: Auxiliary variables, used only in the imputation model.
        keep: Columns to retain without analysing them.
        missing: The missing-value codes, such as 9 or 8,9.
        m: The number of imputations.
        burn_in: The number of iterations of each chain.
        ridge: The ridge prior's weight in examinees, or auto for 1% of the sample if the model requires it.
        seed: The random seed.
        threads: The number of threads. Defaults to the number of cores.
    """

    items: RepeatedOption = None
    auxiliary: RepeatedOption = None
    keep: RepeatedOption = None
    missing: NumberList = None
    m: Annotated[int, Parameter(name=("--imputations", "--m"))] = 40
    burn_in: int = 200
    ridge: str = "auto"
    seed: int = 1
    threads: int | None = None

    def to_keyword_arguments(self) -> dict[str, Any]:
        weight = parse_numbers("--ridge", None if self.ridge.lower() == "auto" else self.ridge, 1)
        missing = parse_numbers("--missing", self.missing)
        return vars(self) | {"ridge": weight[0] if weight else "auto", "missing": missing}
