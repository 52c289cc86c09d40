"""The entry point for pre-commit, which activates aidokit's own virtual environment.

It deactivates that environment, so that validation commands find the project's Python.
"""

import os
import sys
from pathlib import Path

from aidokit.main import main

if __name__ == "__main__":
    os.environ["PATH"] = os.pathsep.join(
        directory
        for directory in os.get_exec_path()
        if Path(directory).resolve() != Path(sys.executable).parent.resolve()
    )
    os.environ.pop("VIRTUAL_ENV", None)
    main()
