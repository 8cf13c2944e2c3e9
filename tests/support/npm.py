"""Installs a package from npm once, into a cache in the repository's folder."""

import shutil
import subprocess
from pathlib import Path

import pytest
from filelock import FileLock

CACHE = Path(__file__).parents[2] / ".npm_cache"
_QUIET = ["--ignore-scripts", "--no-audit", "--no-fund"]
# The pauses are short, so that a machine with no network soon gives up.
_RETRIES = ["--fetch-retries=2", "--fetch-retry-mintimeout=500", "--fetch-retry-factor=2"]
_OPTIONS = [*_QUIET, *_RETRIES, "--fetch-timeout=50000"]


def install(package, version):
    """Return the `node_modules` folder that holds the package."""
    if not (shutil.which("node") and shutil.which("npm")):
        pytest.skip("Not installed: Node.js and npm")
    folder = CACHE / f"{package.rpartition('/')[2]}-{version}"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (folder / "installed").exists():
            command = ["npm", "install", "--prefix", folder, *_OPTIONS, f"{package}@{version}"]
            npm = subprocess.run(command, capture_output=True, text=True)
            if npm.returncode and any(
                sign in npm.stderr for sign in ("network", "ECONN", "EAI_", "ENETUNREACH")
            ):
                pytest.skip(f"There is no network to fetch {package} from")
            assert npm.returncode == 0, npm.stderr
            (folder / "installed").touch()
    return folder / "node_modules"
