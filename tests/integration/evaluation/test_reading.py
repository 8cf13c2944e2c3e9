"""A faulty file of cases is refused with its line."""

from unicodedata import normalize

import pytest

from sayso.config.problems import ConfigError
from sayso_orchestrator.evals.reading import read_suite
from tests.integration.evaluation.support import write_suite

SOUND = """\
config: sayso.yaml
fixtures: erp.py
trials: 2
designs:
  old: {workflow: why-open}
  new: {agent: investigator}
criteria:
  candidate: new
  baseline: old
  min_success: 0.9
cases:
  - name: first
    question: Why is order 742 still open?
    results: [{tool: read_order, result: null}]
    approvals: approve
    scripts: {investigator: [answer: No idea.]}
    expect:
      answer: idea
      forbidden: close_order
"""
FACT = "facts: [{subject: 'equipment:eq-19', attribute: voltage, value: 380 V, source: hearsay}]"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = write_suite(tmp_path_factory.mktemp("reading"), [])
    path.with_name("broken.py").write_text("import no_such_library\n")
    path.with_name("other.py").write_text("def helper(): ...\n")

    def read(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_suite(path, path.with_name("absent.yaml"))

    return read


@pytest.mark.parametrize(
    ("old", "new", "line", "told"),
    [
        ("sayso.yaml", "other.yaml", 1, "Paths are relative to"),
        ("erp.py", "absent.py", 2, "absent.py"),
        ("erp.py", "broken.py", 2, "no_such_library"),
        ("erp.py", "other.py", 2, "named after a tool"),
        ("trials: 2", "trials: 0", 3, "trials"),
        ("trials: 2", "trails: 2", 3, "trials"),
        ("trials: 2", "tenant: shopping-z", 3, "shopping-a"),
        ("trials: 2", "person: nobody", 3, "no person named"),
        ("trials: 2", "contracts: {read_order: {parameters: {type: 7}}}", 3, "not a JSON Schema"),
        ("why-open", "why-opne", 5, "why-open"),
        ("{workflow: why-open}", "{}", 5, "nothing to run"),
        ("{workflow: why-open}", "{function: flows.py:absent}", 5, "no function named absent"),
        ("agent: investigator", "agent: investigator, model: big", 6, "no model named"),
        ("  candidate: new\n", "", 7, "which design is judged"),
        ("baseline: old", "baseline: new", 9, "its own baseline"),
        ("baseline: old", "min_gain: 0.1", 9, "nothing to gain over"),
        ("0.9", "90", 10, "min_success"),
        ("0.9", "90%", 10, "min_success"),
        ("Why is order 742 still open?", "' '", 13, "would be refused"),
        ("Why is order 742 still open?", "Order 742: why?", 13, ""),
        ("tool: read_order", "tool: read_orders", 14, "read_order"),
        (", result: null", "", 14, "one outcome"),
        ("approvals: approve", "approvals: yes", 15, "approve"),
        ("approvals: approve", "approvals: {verdict: reject, edit: {quantity: 1}}", 15, "only an approval"),
        ("approvals: approve", "roles: [maintenence]", 15, "no role named 'maintenence'. Did you mean"),
        ("approvals: approve", FACT, 15, "memory would refuse"),
        ("{investigator: [", "{helper: [", 16, "no agent named"),
        ("[answer: No idea.]", "[{}]", 16, "calls"),
        ("\n      answer: idea\n      forbidden: close_order", " {}", 17, "expects nothing"),
        ("answer: idea", "answer: {}", 18, "expects nothing"),
        ("answer: idea", "answer: []", 18, "expects nothing"),
        ("answer: idea", "answer: {value: null}", 18, "expects nothing"),
        ("answer: idea", "answer: ' '", 18, "white space"),
        ("answer: idea", "answer: 742", 18, "quotes"),
        ("answer: idea", "calls: []", 18, "max_calls: 0"),
        ("answer: idea", "answer: {matches: '('}", 18, "does not compile"),
        ("answer: idea", "stop: finished", 18, "accepted"),
        ("close_order", "close_ordre", 19, "close_order"),
        ("close_order", "{tool: order_part, arguments: {part: P-99}}", 19, "part_id"),
        ("close_order", "{tool: order_part, arguments: {order_id: 742}}", 19, "Put it in quotes"),
        (
            "close_order",
            "close_order\n  - {name: first, question: Again, expect: {writes: 0}}",
            20,
            "line 12",
        ),
    ],
)
def test_a_fault_is_refused_with_its_line(read, old, new, line, told):
    with pytest.raises(ConfigError) as refusal:
        read(SOUND.replace(old, new))
    message, *others = str(refusal.value).splitlines()
    assert others == []
    place, _, explanation = message.partition(" ")
    assert place.rpartition("/")[2].startswith(f"cases.yaml:{line}:")
    assert told in explanation


@pytest.mark.parametrize(("configured", "written"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_names_match_however_an_editor_stored_their_letters(tmp_path, configured, written):
    person, role, source = (normalize(configured, name) for name in ("joão", "direção", "inspeção"))
    site = {"people": {person: {"roles": [role]}}, "memory": {"sources": {source: "reported"}}}
    fact = {
        "subject": "eq-19",
        "attribute": "voltage",
        "value": "380 V",
        "source": normalize(written, source),
    }
    case = {"question": "Why?", "facts": [fact], "expect": {"writes": 0}}
    cases = [
        case | {"name": "by-role", "roles": normalize(written, role)},
        case | {"name": "by-person", "person": normalize(written, person)},
    ]
    suite = read_suite(write_suite(tmp_path, cases, site=site), tmp_path / "absent.yaml")
    assert [trial.asker.roles for trial in suite.trials()] == [{role}, {role}]


def test_all_faults_are_told_at_once(read):
    with pytest.raises(ConfigError) as refusal:
        read(
            SOUND.replace("trials: 2", "trials: two").replace("why-open", "nope").replace("close_order", "x")
        )
    assert [problem.line for problem in refusal.value.problems] == [3, 5, 19]


@pytest.mark.parametrize("content", ["", "# Nothing yet.\n", "- a\n- list\n", "words", b"\xff\xfe\x00", "{"])
def test_what_is_no_file_of_cases_is_refused(read, content):
    with pytest.raises(ConfigError, match=r"cases\.yaml"):
        read(content)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(read, encoding):
    assert read(SOUND.replace("\n", "\r\n").encode(encoding)).file == read(SOUND).file
