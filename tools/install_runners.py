"""Install the compilers and test runners of `nox -s runners`, and print a PATH that contains them.

Needs micromamba and Debian or Ubuntu, whose packages hold the Java and Ruby test libraries.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

CACHE_DIRECTORY = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "aidokit-dev")
CONDA_PACKAGES = ("bun=1.3", "go-nocgo=1.26", "gradle=9.3", "just=1.48", "maven=3.9", "rust=1.96")
DEBIAN_PACKAGES = (
    *("gcc", "libc6-dev", "make", "ruby-rspec", "junit4", "libsurefire-java"),
    *("libmaven-compiler-plugin-java", "libmaven-resources-plugin-java"),
)
DEBIAN_PROGRAMS = ("as", "cc", "echo", "ld", "make", "rspec", "ruby")


def install_debian_packages() -> None:
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Status}\n", *DEBIAN_PACKAGES]
    statuses = subprocess.run(query, capture_output=True, text=True, check=False).stdout.split()
    if statuses != ["installed"] * len(DEBIAN_PACKAGES):
        apt_command = [*(["sudo"] if os.geteuid() else []), "apt-get", "-qq"]
        for arguments in (
            ["update"],
            ["install", "-y", "--no-install-recommends", *DEBIAN_PACKAGES],
        ):
            subprocess.run([*apt_command, *arguments], stdout=sys.stderr, check=True)


def install_conda_packages(prefix: Path) -> None:
    stamp_file, stamp = prefix / "installed.txt", " ".join(CONDA_PACKAGES)
    if not stamp_file.exists() or stamp_file.read_text() != stamp:
        shutil.rmtree(prefix, ignore_errors=True)
        command = ["micromamba", "create", "-q", "-y", "-p", prefix, "-c", "conda-forge"]
        subprocess.run([*command, *CONDA_PACKAGES], stdout=sys.stderr, check=True)
        stamp_file.write_text(stamp)


def link_debian_programs(directory: Path) -> None:
    """Link `DEBIAN_PROGRAMS` into `directory`, since /usr/bin may also contain an agent CLI."""
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir()
    for name in DEBIAN_PROGRAMS:
        (directory / name).symlink_to(f"/usr/bin/{name}")


def main() -> None:
    if not all(map(shutil.which, ("micromamba", "apt-get"))):
        sys.exit("The test runners need micromamba and apt-get on the PATH.")
    prefix = CACHE_DIRECTORY / "toolchains"
    install_debian_packages()
    install_conda_packages(prefix)
    link_debian_programs(prefix / "debian-bin")
    print(f"{prefix / 'debian-bin'}{os.pathsep}{prefix / 'bin'}")


main()
