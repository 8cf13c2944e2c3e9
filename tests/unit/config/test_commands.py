import json
import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from jsonschema import Draft202012Validator

from sayso.config.loading import load_config
from sayso.config.model import file_schema
from sayso.config.yamlfile import parse_yaml
from sayso.errors import SetupError
from sayso.usercode import load_function
from sayso_orchestrator.cli.configure import check, init, print_schema
from tests.unit.config.samples import SITE, edited
from tests.unit.config.test_templates import SITES

REPOSITORY = Path(__file__).parents[3]


@pytest.fixture
def starter(tmp_path):
    path = tmp_path / "new" / "sayso.yaml"
    init(path)
    return path


def schema_errors(text):
    data = parse_yaml(text, Path("sayso.yaml")).root.plain()
    return [error.message for error in Draft202012Validator(file_schema()).iter_errors(data)]


def test_the_starter_passes_check_with_no_warning(starter, capsys):
    check(starter)
    output = capsys.readouterr()
    assert output.out.endswith("is valid: 1 tenant, 1 tool, 1 workflow, 0 agents.\n")
    assert output.err == ""


def test_the_starters_workflow_answers_its_own_example(starter):
    config = load_config(starter)
    workflow = config.tenants["main"].workflows["order-status"]
    groups = re.search(workflow.match[0], workflow.examples[0]).groupdict()
    run = SimpleNamespace(
        call=lambda tool, **kw: load_function(f"erp_tools.py:{tool}", config.folder, "main")(**kw)
    )
    answer = load_function(workflow.python, config.folder, "main")(run, **groups)
    assert answer == "Order 742 is open. Part P-17 has not arrived."


def test_the_starters_commented_agent_is_valid(starter):
    starter.write_text(re.sub(r"(?m)^( *)# (?=models:|agents:|  )", r"\1", starter.read_text()))
    assert load_config(starter).tenants["main"].agents["assistant"].model == "main"


@pytest.mark.parametrize("name", ["sayso.yaml", "flows.py"])
def test_init_writes_nothing_when_it_would_overwrite(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(SetupError, match=name):
        init(tmp_path / "sayso.yaml")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {name: "mine"}


def test_init_explains_a_folder_that_it_cannot_make(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SetupError, match="Cannot write"):
        init(tmp_path / "file" / "sayso.yaml")


def test_only_check_needs_a_sources_file_and_it_lists_that_with_the_rest(write):
    load_config(write(SITE))
    with pytest.raises(SetupError, match=r"(?s):14: .*no file 'erp\.py'.*:29: .*max_steps"):
        check(write(edited(("max_steps: 12", "max_steps: 0"))))


def test_what_another_machine_may_have_is_only_a_warning(write, tmp_path, capsys, monkeypatch):
    monkeypatch.delenv("BOT_TOKEN", raising=False)
    monkeypatch.setenv("SIGNING_SECRET", "set")
    (tmp_path / "erp.py").write_text("def read_order(): ...\ndef order_part(amount: int, author: str): ...")
    (tmp_path / "crm.py").write_text("import an_absent_driver")
    check(
        write(
            edited(("erp.py}", "erp.py}\n      crm: {python: crm.py}\n      x: {mcp: {command: [absent]}}"))
        )
    )
    variable, library, program = capsys.readouterr().err.splitlines()
    assert ":4: slack.bot_token: the environment variable BOT_TOKEN is not set" in variable
    assert "an_absent_driver" in library
    assert "The command absent is not on PATH" in program


def test_a_tool_that_its_source_lacks_is_an_error(write, tmp_path):
    (tmp_path / "erp.py").write_text("def read_order(): ...\ndef order_parts(): ...")
    with pytest.raises(SetupError, match=r":17: .*no function named order_part\. Did you mean 'order_parts'"):
        check(write(SITE))


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def statuss(run): ...", r":20: .*no function named 'status'\. Did you mean 'statuss'"),
        ("def status(run:", r":20: .*line 1: SyntaxError"),
        ("def status(): ...", r":20: .*cannot take the run"),
        ("async def status(run, order_id): ...", r":20: .*cannot be async"),
        ("def status(run): ...", r":21: .*unexpected keyword argument 'order_id'"),
        ("def status(run, order_id, site): ...", r":21: .*missing a required argument: 'site'"),
    ],
)
def test_check_finds_a_workflow_that_could_not_be_called(write, tmp_path, code, message):
    (tmp_path / "erp.py").touch()
    (tmp_path / "flows.py").write_text(code)
    with pytest.raises(SetupError, match=message):
        check(write(SITE))


def test_the_committed_schema_is_current(capsys):
    print_schema()
    schema = json.loads(capsys.readouterr().out)
    Draft202012Validator.check_schema(schema)
    committed = json.loads((REPOSITORY / "sayso.schema.json").read_text())
    assert schema == committed, "Run `make docs`."


def test_the_starter_names_the_schema_beside_it_and_passes_it(starter):
    name = re.match(r"# yaml-language-server: \$schema=(.+)", starter.read_text())[1]
    assert json.loads((starter.parent / name).read_text()) == file_schema()
    assert schema_errors(starter.read_text()) == []


@pytest.mark.parametrize(
    "text", [SITE, SITES, edited(("10s", '"${TIMEOUT}"'))], ids=["site", "templates", "env"]
)
def test_the_schema_accepts_files_as_they_are_written(text):
    assert schema_errors(text) == []


@pytest.mark.parametrize(
    "change",
    [("timeout:", "timeuot:"), ("10s", "ten"), ("name: purchases, ", ""), ("read_order: {", "a.b: {")],
)
def test_the_schema_catches_slips_in_the_editor(change):
    assert len(schema_errors(edited(change))) == 1


def test_the_reference_example_loads(load):
    example = re.search(
        r"(?s)```yaml\n(.*?)```", (REPOSITORY / "docs/reference/configuration.md").read_text()
    )[1]
    assert list(load(example).tenants) == ["north", "south"]
    assert schema_errors(example) == []
