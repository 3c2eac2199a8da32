"""One module per operator, which enrols it in the shared suite by defining:

`small_lines`: a Hypothesis strategy of valid workload lines, each with its `soc`, that are small
enough for exhaustive search.
`EXAMPLES`: {bundled workload: SoC} on which it must tune with a proved gap.
"""

from importlib import import_module
from pkgutil import iter_modules

ENROLLED = {
    module.name: import_module(f"{__name__}.{module.name}")
    for module in iter_modules(__path__)
    if not module.name.startswith("test_")
}
