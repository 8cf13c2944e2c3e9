"""Installs packages from PyPI once, into a cache in the repository's folder.

They conflict with Sayso's own, so they run in a process of their own: `python -S`, with `PYTHONPATH`.
"""

import hashlib
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock

CACHE = Path(__file__).parents[2] / ".pip_cache"
_OPTIONS = ["--upgrade", "--only-binary=:all:", "--no-compile", "--retries=1", "--timeout=20"]


def install(name, requirements):
    """Return the folder that holds the packages. Other requirements get another folder."""
    digest = hashlib.sha256(" ".join(requirements).encode()).hexdigest()[:8]
    folder = CACHE / f"{name}-{digest}-{sys.implementation.cache_tag}"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (folder / "installed").exists():
            command = [sys.executable, "-m", "pip", "install", "--target", folder / "lib", *_OPTIONS]
            pip = subprocess.run([*command, *requirements], capture_output=True, text=True)
            if pip.returncode and "connection broken" in pip.stderr:
                pytest.skip(f"There is no network to fetch {name} from")
            assert pip.returncode == 0, pip.stderr
            (folder / "installed").touch()
    return str(folder / "lib")
