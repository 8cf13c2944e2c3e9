"""The reference that `make docs` writes from the code."""

import re

import pytest

from docs import generate
from docs.generate import ROOT
from sayso.config.model import strict_schema
from tests.unit.manual.pages import source_files


def test_the_generated_files_are_current():
    stale = [file.name for file, text in generate.generated_files().items() if file.read_text() != text]
    assert not stale, "Run `make docs`."


def test_a_key_with_no_description_is_refused(monkeypatch):
    schema = strict_schema()
    del schema["$defs"]["Tool"]["properties"]["timeout"]["description"]
    monkeypatch.setattr(generate, "strict_schema", lambda: schema)
    with pytest.raises(ValueError, match="`timeout` has no description"):
        generate.generated_files()


def test_every_variable_that_the_source_names_is_listed():
    code = "".join(file.read_text() for file in source_files() if file.suffix == ".py")
    listed = re.findall(r"(?m)^\| `(SAYSO_\w+)`", (ROOT / "docs/reference/cli.md").read_text())
    assert {"SAYSO_DATABASE_URL"} <= set(re.findall(r"\bSAYSO_\w+", code)) <= set(listed)
