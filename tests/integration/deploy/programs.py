import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
DEPLOY = ROOT / "deploy"


def run(name, *arguments, **options):
    if (program := shutil.which(name)) is None:
        pytest.skip(f"Not installed: {name} (.ci/run installs it)")
    return subprocess.run([program, *arguments], capture_output=True, text=True, timeout=120, **options)


def output_of(name, *arguments, **options):
    done = run(name, *arguments, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
