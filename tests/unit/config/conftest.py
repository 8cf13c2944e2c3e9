from textwrap import dedent

import pytest

from sayso.config.loading import load_config
from sayso.config.problems import ConfigError


@pytest.fixture
def write(tmp_path):
    (tmp_path / "flows.py").write_text("def status(run, order_id='1'):\n    return order_id\n")

    def write(content):
        path = tmp_path / "sayso.yaml"
        path.write_bytes(content if isinstance(content, bytes) else dedent(content).lstrip("\n").encode())
        return path

    return write


@pytest.fixture
def load(write):
    return lambda content: load_config(write(content))


@pytest.fixture
def refusal(load, tmp_path):
    """The lines that the user sees, each from its line number on."""

    def refusal(content):
        with pytest.raises(ConfigError) as caught:
            load(content)
        prefix = f"{tmp_path / 'sayso.yaml'}:"
        lines = str(caught.value).splitlines()
        assert lines
        assert all(line.startswith(prefix) for line in lines)
        return [line.removeprefix(prefix) for line in lines]

    return refusal
