"""The entry point of `python -m aidokit`."""

import os
import sys

# `python -m` puts the working directory first, where a project's files would shadow our imports.
if not sys.flags.safe_path and sys.path[0] in ("", os.getcwd()):
    del sys.path[0]

from aidokit.main import main

main()
