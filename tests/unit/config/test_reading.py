import json
import subprocess
import sys
from datetime import timedelta
from decimal import Decimal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sayso.config.loading import load_config
from sayso.config.nodes import _split
from sayso.config.problems import ConfigError
from sayso.config.yamlfile import MAX_FILE_BYTES, parse_yaml
from tests.unit.config.samples import SITE, edited


def data(text):
    document = parse_yaml(text, Path("any.yaml"))
    assert document.problems == []
    return document.root.plain()


def test_a_file_loads_with_its_folder_and_fingerprint(write, load, tmp_path, monkeypatch):
    monkeypatch.chdir(write(SITE).parent)
    config = load_config(Path("sayso.yaml"))
    budget = config.tenants["são-paulo"].agents["helper"].budget
    assert (budget.deadline, budget.max_cost) == (timedelta(minutes=2), Decimal("0.5"))
    assert config.folder == tmp_path
    assert config.fingerprint == load(SITE).fingerprint != load(edited(("10s", "11s"))).fingerprint


@pytest.mark.parametrize(
    "content",
    [
        *(SITE.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "utf-16-le", "utf-32")),
        SITE.replace("\n", "\r\n").encode(),
        SITE.replace("\n", "\r").encode(),
        SITE.replace("\n", "\t# note\n\t\n").replace(": ", ":\t").encode(),
        SITE.replace("\n", " \t\n").encode(),
        f"%YAML 1.2\n---\n{SITE}...\n".encode(),
        f"{SITE}---\n".encode(),
        json.dumps(data(SITE)).encode(),
        json.dumps(data(SITE), indent="\t").encode(),
        json.dumps(data(SITE), separators=(",", ":"), ensure_ascii=False).encode(),
    ],
    ids=lambda content: repr(content[:16]),
)
def test_however_it_was_saved_it_means_the_same(load, content):
    assert load(content).tenants == load(SITE).tenants


def test_values_are_plain_json_by_yaml_1_2():
    text = "{a: 2026-01-02, b: no, c: 1:30, d: 1e3, e: 0x1f, f: ~, g: '7', h: !!str 7, 742: true, null: -1}"
    expected = {
        "a": "2026-01-02",
        "b": "no",
        "c": "1:30",
        "d": 1000.0,
        "e": 31,
        "f": None,
        "g": "7",
        "h": "7",
    }
    assert json.dumps(data(text)) == json.dumps(expected | {"742": True, "null": -1})


def test_a_tab_within_text_is_kept():
    assert data("a: one\ttwo\t\n  three") == {"a": "one\ttwo three"}


def test_aliases_and_merge_keys_work():
    assert data("a: &x {p: 1, q: 2}\nb: {q: 3, <<: *x}\nc: *x")["b"] == {"p": 1, "q": 3}


ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(50))
ALIAS_TOWER = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(2000))
UNREADABLE = {
    "empty": ("", "1: the file is empty. Delete it and run `sayso init`"),
    "comments": ("# nothing\n", "1: the file is empty"),
    "list": ("- a\n", "1: expected a map, but found a list"),
    "tab": ("version: 1\ntenants:\n\ta: {}\n", "3: YAML does not allow a tab here. Indent with spaces."),
    "tab after spaces": ("tenants:\n  a: b\n  \tc: d\n", "3: YAML does not allow a tab here"),
    "windows-1252": (
        SITE.encode("cp1252", "ignore"),
        "8: the byte 0xE3 is not valid UTF-8. Save the file as",
    ),
    "no-break space": ("version:\u00a01\n# note\ntenants: {}", "1: YAML does not take a no-break space"),
    "fence": (f"```yaml\n{SITE}```", "1: this is a Markdown fence"),
    "nul": ("version: 1\n\0", "2: the control character U+0000 is not allowed"),
    "two documents": (f"{SITE}---\nrules: []\n", "36: a second document starts here"),
    "open bracket": ("a: [1, 2\nb: 3\n", "that starts on line 1. Check the commas"),
    "bare variable": ("a: {b: ${C}}\n", 'a variable needs quotes: "${NAME}"'),
    "backslash": ('a: "\\d+"\n', "Use single quotes"),
    "beyond unicode": ('a: "\\UFFFFFFFF"\n', "1: not valid YAML"),
    "future yaml": ("%YAML 1.9\n---\na: 1\n", "1: not valid YAML"),
    "deep": ("a: " + "[" * 5000, "1: values nest more than 64 levels deep"),
    "deep by alias": (ALIAS_TOWER, "values nest more than 64 levels deep"),
    "alias bomb": (ALIAS_BOMB, "aliases expand to more than 200,000 values"),
    "huge": ("#" * (MAX_FILE_BYTES + 1), "the file is larger than 4 MiB"),
}


@pytest.mark.parametrize(("content", "message"), UNREADABLE.values(), ids=UNREADABLE)
def test_an_unreadable_file_says_why(refusal, content, message):
    (line,) = refusal(content)
    assert message in line


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (".nan", "infinite or NaN"),
        ("1e999", "infinite or NaN"),
        pytest.param("9" * 5000, "too large", id="long"),
        ("0742", "leading zero"),
        (r'"a\0"', "NUL or a lone surrogate"),
        (r'"\ud800"', "NUL or a lone surrogate"),
        (r'{"\ud800": 1}', "NUL or a lone surrogate"),
        ("{[a]: 1}", "a key must be text"),
        ("!!python/object/apply:os.getcwd []", "tags are not supported"),
        ("&self [*self]", "no finished anchor named 'self'"),
    ],
)
def test_a_value_that_json_cannot_hold_is_refused_at_its_key(refusal, value, message):
    (line,) = refusal(edited(("{from: person}", value)))
    assert line.startswith("17: tenants.são-paulo.tools.order_part.fixed.author")
    assert message in line


def test_a_duplicate_key_gives_both_lines(refusal):
    assert refusal(f"{SITE}rules: []\n") == [
        "35: rules: this key is already given on line 5. Keep one of the two, or join them."
    ]


def test_a_missing_file_suggests_init_and_a_directory_is_named(tmp_path):
    with pytest.raises(ConfigError, match=r"no such file\. Run `sayso init`"):
        load_config(tmp_path / "absent.yaml")
    with pytest.raises(ConfigError, match="this is a directory"):
        load_config(tmp_path)


def test_errors_do_not_repeat_secrets(refusal):
    for broken in ('"hunter2', "[hunter2]"):
        assert "hunter2" not in str(refusal(edited(('"${BOT_TOKEN}"', broken))))
    assert "hunter2" not in str(refusal(edited(("http://", "htp://me:hunter2@"))))


FUZZ = settings(
    max_examples=150,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=3,
)


def loads_or_explains(load, content):
    try:
        load(content)
    except ConfigError as error:
        explanation = str(error)
    else:
        return
    assert explanation.encode()


@FUZZ
@given(st.integers(0, len(SITE)), st.integers(0, 9), st.text("\t\n :-[]{}&*!|>'\"%#?,\\a0\x85", max_size=5))
def test_no_damage_to_the_text_causes_a_traceback(load, start, length, insert):
    loads_or_explains(load, (SITE[:start] + insert + SITE[start + length :]).encode())


def places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


@FUZZ
@given(st.data(), JSON)
def test_no_value_in_any_place_causes_a_traceback(load, draws, value):
    site = data(SITE)
    site["templates"] = {"base": site["tenants"].pop("são-paulo")}
    site["tenants"]["a"] = {"extends": ["base"], "rules": []}
    parent, key = draws.draw(st.sampled_from(list(places(site))))
    parent[key] = value
    loads_or_explains(load, json.dumps(site))


def test_loading_imports_no_user_code_and_nothing_heavy(write, tmp_path):
    path = write(SITE)
    (tmp_path / "flows.py").write_text("raise SystemExit('imported')")
    script = (
        "import pathlib, sys; from sayso.config.live import LiveConfig;"
        "LiveConfig(pathlib.Path(sys.argv[1]));"
        "print({'pydantic_ai', 'mcp', 'sqlalchemy', 'genai_prices'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, path], text=True) == "set()\n"


def test_a_validators_message_is_not_split_inside_a_quoted_key():
    assert _split("`on: call` takes no `tool`; write `on: answer`") == (
        "`on: call` takes no `tool`",
        "Write `on: answer`.",
    )
