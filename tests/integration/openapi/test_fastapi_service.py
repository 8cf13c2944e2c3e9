"""An ordinary service, through the spec that FastAPI generated for it."""

import json

import pytest

from sayso_workers.sources.base import Failed, Succeeded
from tests.fakes.providers import call, say
from tests.integration.openapi.servers import TOKEN
from tests.integration.openapi.support import use

READ = "GET /workorders/{id}"
COMMENT = "POST /workorders/{id}/comments"


@pytest.fixture
def source(connect, cmms):
    return connect(cmms.spec, cmms.url, headers=cmms.headers)


def test_every_kind_of_operation_works(source, cmms):
    assert use(source, "read_workorders__id__get", id="é #7?x=1&y") == Succeeded({"id": "é #7?x=1&y"})
    found = use(source, "GET /workorders", status=["open", "done"], overdue=True).result
    assert found == {"status": ["open", "done"], "overdue": True, "limit": 20}
    assert use(source, "put /workorders/{id}/labels", id=1, body=["a"]).result == ["a"]
    assert use(source, "POST /readings", meter="a&b=ç", values=[1e-7, 2]).result == {"a&b=ç": [1e-7, 2]}
    assert use(source, "DELETE /workorders/{id}", id=1) == Succeeded(None)
    assert use(source, READ, id="404") == Failed(
        'The API answered 404 Not Found: {"detail":"No such order."}', possibly_done=True
    )
    tasks = [{"title": "a", "subtasks": [{"title": "b"}]}]
    use(source, COMMENT, is_write=True, id=7, text="Hi", author="ana", tasks=tasks)
    (comment,) = cmms.comments
    assert (comment["order"], comment["key"], comment["tasks"][0]["subtasks"][0]["title"]) == (
        7,
        "key-1",
        "b",
    )


def test_defaults_neither_overwrite_in_a_patch_nor_make_up_a_body(source):
    assert use(source, "PATCH /workorders/{id}", id=1, assignee=None).result == {"assignee": None}
    assert use(source, "POST /workorders/{id}/close", id=1).result == {"changes": None}
    assert use(source, "POST /workorders/{id}/close", id=1, priority=1).result["changes"]["priority"] == 1


def test_an_argument_cannot_turn_one_operation_into_another(source):
    for value in ("export", "%65xport"):
        assert "another operation" in use(source, READ, id=value).message
    assert use(source, "GET /workorders/export").result == "every order"


def test_an_agent_reads_and_comments_through_each_provider(company, model, cmms, tmp_path):
    (tmp_path / "cmms.json").write_text(json.dumps(cmms.spec))
    source = {"openapi": str(tmp_path / "cmms.json"), "base_url": cmms.url, "headers": cmms.headers}
    fixed = {"notify": False, "author": {"from": "person"}}
    kinds = {"id": "order", "text": "text", "tasks.*.title": "text"}
    site = company.site(
        sources={"cmms": source},
        tools={
            "order": {"source": "cmms", "name": "read_workorders__id__get", "effect": "read"},
            "comment": {"source": "cmms", "name": COMMENT, "effect": "write", "fixed": fixed, "args": kinds},
        },
        agents={"helper": {"tools": ["order", "comment"]}},
    )
    model.intend(
        {"tool": "comment", "args": {"id": {"is": 742}, "text": "free", "tasks": [{"title": "free"}]}}
    )
    for provider in ("openai-chat", "openai-responses", "anthropic"):
        company.change(models={"main": model.model_config(f"{provider}:stand-in")})
        write = call("comment", {"id": 742, "text": provider, "tasks": [{"title": "Chase"}]})
        model.script(call("order", {"id": "742"}), write, write, say("Done."))
        assert site.ask("Chase order 742")["stop_reason"] == "accepted"
        assert "742" in model.requests[-1].tool_results[0]
    assert [each["text"] for each in cmms.comments] == ["openai-chat", "openai-responses", "anthropic"]
    assert {(each["author"], each["notify"]) for each in cmms.comments} == {("supervisor", False)}
    assert len({each["key"] for each in cmms.comments} - {None}) == 3
    assert not any(TOKEN in request.text or "organization" in request.text for request in model.requests)
