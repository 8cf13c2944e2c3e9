import typing
from concurrent.futures import ThreadPoolExecutor

import pytest

from sayso.errors import SetupError
from sayso.usercode import load_function, load_module


def test_tenants_share_no_state_in_a_file_or_its_siblings(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "store.py").write_text("import cache\nrows = cache.rows")
    (tmp_path / "cache.py").write_text("rows = []")
    (tmp_path / "erp-tools.v2.py").write_text(
        "import lib.store\n"
        "from . import cache\n"
        "def remember(row):\n"
        "    from cache import rows\n"
        "    rows.append(row)\n"
        "    assert rows is lib.store.rows is cache.rows\n"
        "    return rows\n"
    )
    assert load_function("erp-tools.v2.py:remember", tmp_path, "a")(1) == [1]
    assert load_function("erp-tools.v2.py:remember", tmp_path, "b")(2) == [2]
    assert load_function("./erp-tools.v2.py:remember", tmp_path, "a")(3) == [1, 3]


def test_tenants_get_their_own_copy_of_an_installed_module(tmp_path, monkeypatch):
    (tmp_path / "acme_erp").mkdir()
    (tmp_path / "acme_erp" / "__init__.py").write_text("NAME = 'acme'")
    (tmp_path / "acme_erp" / "tools.py").write_text("from . import NAME\nrows = [NAME]")
    monkeypatch.syspath_prepend(tmp_path)
    first, second = (load_module("acme_erp.tools", tmp_path / "elsewhere", owner) for owner in "ab")
    assert first.rows == second.rows == ["acme"]
    assert first.rows is not second.rows


def test_a_file_runs_once_however_many_threads_ask(tmp_path):
    (tmp_path / "tools.py").write_text("total = sum(range(1_000_000))\nmark = object()")
    with ThreadPoolExecutor(8) as threads:
        marks = set(threads.map(lambda _: load_module("tools.py", tmp_path, "a").mark, range(8)))
    assert len(marks) == 1


def test_a_file_named_after_a_library_can_import_that_library(tmp_path):
    (tmp_path / "csv.py").write_text("raise RuntimeError")
    (tmp_path / "pydantic.py").write_text("import csv\nfrom pydantic import BaseModel\nread = csv.reader")
    assert load_module("pydantic.py", tmp_path, "a").BaseModel.__module__ == "pydantic.main"


def test_dataclasses_models_and_string_annotations_work(tmp_path):
    (tmp_path / "tools.py").write_text(
        "from __future__ import annotations\n"
        "import dataclasses, pydantic\n"
        "class Order(pydantic.BaseModel):\n    part: Part\n"
        "@dataclasses.dataclass\nclass Part:\n    id: int\n"
        "def read(order: Order): ...\n"
    )
    module = load_module("tools.py", tmp_path, "a")
    order = typing.get_type_hints(module.read)["order"]
    assert order(part={"id": "17"}).part == module.Part(17)


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("def broken(:", "SyntaxError"),
        ("import sys; sys.exit(3)", "SystemExit: 3"),
        ("import no_such_library", "No module named 'no_such_library'"),
        ("import json; json.loads('{')", "JSONDecodeError"),
    ],
)
def test_a_failure_names_file_line_and_cause_and_is_not_remembered(tmp_path, code, cause):
    (tmp_path / "tools.py").write_text(f"x = 1\n{code}\n")
    with pytest.raises(SetupError, match=rf"tools\.py, line 2: .*{cause}"):
        load_module("tools.py", tmp_path, "a")
    (tmp_path / "tools.py").write_text("x = 2")
    assert load_module("tools.py", tmp_path, "a").x == 2


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("gone.py:read", "there is no file"),
        ("tools:read", "ends in .py"),
        ("no_such_package.tools:read", "no_such_package"),
        ("tools.py", "file.py:function"),
        ("tools.py:x", "no function named x"),
    ],
)
def test_a_wrong_reference_says_what_is_wrong(tmp_path, reference, message):
    (tmp_path / "tools.py").write_text("x = 1")
    with pytest.raises(SetupError, match=message):
        load_function(reference, tmp_path, "a")
