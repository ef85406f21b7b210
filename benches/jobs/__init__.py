"""The benchmark modules.

Each defines `measure_rows(seed)`, which yields a `benches.timing.Row` for each comparison with a peer, and
`build_workloads(options)`, which returns the rgfast side of those jobs as `benches.workloads.Workloads`.
"""

import pkgutil
from importlib import import_module
from types import ModuleType

MODULE_NAMES = [module.name for module in pkgutil.iter_modules(__path__)]


def load_module(name: str) -> ModuleType:
    return import_module(f"{__name__}.{name}")
