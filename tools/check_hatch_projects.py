"""Check each package, or the named directories of packages/, as a hatch project.

`hatch test` must pass in a new environment, and the sdist must contain no tests.
"""

import os
import shlex
import subprocess
import sys
import tarfile
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath

from hatchling.builders.sdist import SdistBuilder

PACKAGES_DIRECTORY = Path(__file__).resolve().parents[1] / "packages"


def find_sdist_tests(package: Path, output_directory: Path) -> list[str]:
    [sdist] = SdistBuilder(str(package)).build(directory=str(output_directory))
    with tarfile.open(sdist) as archive:
        paths = [PurePosixPath(name) for name in archive.getnames()]
    return [
        str(path)
        for path in paths
        if path.parts[1] == "tests" or path.match("test_*.py") or path.name == "conftest.py"
    ]


def check_package(package: Path) -> bool:
    """Check `package`, print the result, and return whether it passed."""
    with tempfile.TemporaryDirectory() as directory:
        sdist_tests = find_sdist_tests(package, Path(directory))
        # Without --basetemp, pytest would spend minutes deleting the directories of earlier runs.
        options = ["-q", "-p", "support.smoke", f"--basetemp={Path(directory, 'pytest')}"]
        variables = {"HATCH_DATA_DIR": directory, "PYTEST_ADDOPTS": shlex.join(options)}
        result = subprocess.run(
            [sys.executable, "-m", "hatch", "test"],
            cwd=package,
            env={**os.environ, **variables},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
    if result.returncode:
        print(f"{package.name}: hatch test exited with {result.returncode}\n{result.stdout}")
    else:
        print(f"{package.name}: {result.stdout.splitlines()[-1]}", flush=True)
    if sdist_tests:
        print(f"{package.name}: the sdist contains tests: {', '.join(sdist_tests)}")
    return not (result.returncode or sdist_tests)


if __name__ == "__main__":
    packages = [PACKAGES_DIRECTORY / name for name in sys.argv[1:]] or sorted(
        path.parent for path in PACKAGES_DIRECTORY.glob("*/pyproject.toml")
    )
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(check_package, packages))
    sys.exit(not all(results))
