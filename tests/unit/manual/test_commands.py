"""The commands in the manual, against the real command line. They are parsed, and none is run."""

import re
import shlex
from functools import cache
from itertools import groupby, pairwise
from pathlib import Path

import pytest
import typer

from docs.generate import all_commands
from sayso_orchestrator.cli.hook import hook_parser
from tests.unit.manual.pages import fenced

SAYSO = re.compile(
    r"(?:\w+=\S* )*(?:docker compose (?:exec|run)(?: -\S+)* \S+ |kubectl .*? -- |\S*/)?sayso (.*)"
)
commands = cache(all_commands)


def sayso_commands(script, language="sh"):
    """Yield the arguments of each `sayso` in a script, or after a prompt in a terminal's transcript."""
    for line in script.replace("\\\n", " ").splitlines():
        if "sayso " not in line or (language != "sh" and not line.startswith("$ ")):
            continue
        lexer = shlex.shlex(line.removeprefix("$ "), posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        for _, words in groupby(lexer, key=lambda word: set(word) <= set(lexer.punctuation_chars)):
            if found := SAYSO.fullmatch(shlex.join(words)):
                yield shlex.split(found[1])


def usage_error(arguments):
    words = ["sayso", *arguments]
    if "--help" in words:
        known = any(f"{name} ".startswith(" ".join(words[:-1]) + " ") for name in commands())
        return None if known else "no such command"
    length = next((length for length in (2, 3) if " ".join(words[:length]) in commands()), None)
    if length is None:
        return "no such command"
    for option, value in pairwise(words):
        if option == "--file":
            Path(Path(value).name).touch()
            words[words.index(value)] = Path(value).name
    name, rest = " ".join(words[:length]), words[length:]
    try:
        if name == "sayso hook":
            hook_parser().parse_args(rest)
        else:
            commands()[name].make_context(name, rest)
    except (typer.TyperException, SystemExit) as error:
        return repr(error)
    return None


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_every_command_in_a_code_block_parses():
    shown = [
        (place, arguments)
        for place, language, text in fenced("sh", "console", "text", "")
        for arguments in sayso_commands(text, language)
    ]
    assert shown
    assert [(place, words, error) for place, words in shown if (error := usage_error(words))] == []


@pytest.mark.parametrize(
    "line",
    [
        "sayso aks hello",
        "sayso approvals",
        "cd site && sayso ask",
        "TOKEN=$(sayso token create --persons me)",
        "docker compose exec -T web sayso audit export --after soon > trail.jsonl",
        "kubectl exec deploy/sayso-web -- sayso console me",
        "SAYSO_URL=x .venv/bin/sayso hook \\\n  vim",
    ],
)
def test_a_wrong_command_is_noticed(line):
    (arguments,) = sayso_commands(line)
    assert usage_error(arguments)
