"""Public data made by others, which is kept outside the repository."""

import os
from pathlib import Path

import pytest


def data_file(name: str) -> Path:
    """Skips the test if no folder is named. A named folder that lacks the file is a failure."""
    folder = os.environ.get("SAYSO_TEST_DATA")
    if not folder:
        pytest.skip(f"Set SAYSO_TEST_DATA to the folder that holds {name}")
    path = Path(folder, name).resolve()
    if not path.is_file():
        pytest.fail(f"SAYSO_TEST_DATA is set, but {path} does not exist")
    return path
