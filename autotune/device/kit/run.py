"""Times this kit's candidate tilings on the NPU. See README.md, or run it with --help."""

import sys
from importlib import import_module
from pathlib import Path

if __name__ == "__main__":
    if sys.version_info < (3, 8):  # noqa: UP036
        sys.stderr.write("error: this kit needs Python 3.8 or later\n")
        sys.exit(2)
    folder = Path(__file__).resolve().parent
    sys.path.insert(0, str(folder))  # Python's isolated mode leaves it out.
    sys.exit(import_module("runner.main").main(folder))
