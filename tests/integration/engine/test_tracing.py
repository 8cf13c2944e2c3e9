"""One trace follows a run across processes, and neither it nor the log holds content or secrets."""

import json
from collections import Counter

import pytest

from tests.fakes.collector import Collector
from tests.fakes.providers import call, fail, say
from tests.support.deployment import Deployment
from tests.support.launching import clean_environment, run_sayso
from tests.support.outside import CODER, Coder
from tests.support.servers import Redis
from tests.support.sites import Company
from tests.support.waiting import eventually

MARK = "zebra-crossing-7"


@pytest.fixture
def collector():
    with Collector() as collector:
        yield collector


@pytest.fixture
def traced(postgres, collector, model, tmp_path):
    with Redis() as redis:
        deployment = Deployment(tmp_path, postgres, redis)
        deployment.env |= {
            "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
            "OTEL_EXPORTER_OTLP_HEADERS": "x-team=maintenance",
            "OTEL_BSP_SCHEDULE_DELAY": "50",
        }
        deployment.extra_env = {name: {"OTEL_SERVICE_NAME": name} for name in ("steps", "tools")}
        with deployment:
            company = Company(deployment, tmp_path, model)
            yield company.site()
            company.check_and_clear()


def spans_of(collector, run, *awaited):
    """Once these have come from their processes, and so has every span's parent."""

    def probe():
        found = [span for span in collector.spans if span.attributes["sayso.run.id"] == run["id"]]
        parents_came = {span.parent for span in found} <= {"", *(span.id for span in found)}
        return parents_came and {span.name for span in found} >= set(awaited) and found

    return eventually(probe, "the run's spans")


def test_a_trace_follows_a_run_across_processes_and_a_wait_and_no_content_leaves(traced, collector, model):
    site = traced
    site.erp.store("order", {"note": MARK})
    site.erp.switch("refuse", "order_part")
    model.script(
        fail(503, message=f"Busy with {MARK} for {model.api_key}"),
        call("read_order", {"order_id": MARK}, input_tokens=120, output_tokens=7),
        call("order_part", {"order_id": "742", "part_id": MARK}),
        say(f"Could not buy {MARK}."),
    )
    run = site.start(f"Buy {MARK}", thread=MARK)
    (approval,) = site.pending()
    site.deployment.move_clock(3600)
    assert site.decide(approval, reason=MARK).is_success
    site.finished(run)

    spans = spans_of(collector, run, "execute_tool order_part", "approval order_part")
    by_id = {span.id: span for span in spans}
    tree = Counter(
        (span.resource["service.name"], span.name, span.parent and by_id[span.parent].name) for span in spans
    )
    # The first may have had to wait for the tools' contracts.
    assert tree.pop(("steps", "step", "invoke_agent helper")) >= 4
    assert tree == {
        ("steps", "invoke_agent helper", ""): 1,
        ("steps", "chat stand-in", "step"): 4,
        ("tools", "execute_tool read_order", "invoke_agent helper"): 1,
        ("sayso", "approval order_part", "invoke_agent helper"): 1,
        ("tools", "execute_tool order_part", "invoke_agent helper"): 1,
    }
    (trace,) = {span.trace for span in spans}
    assert {span.attributes["sayso.tenant"] for span in spans} == {site.name}
    named = {span.name: span for span in spans}
    assert named["invoke_agent helper"].seconds > named["approval order_part"].seconds > 3600
    assert named["invoke_agent helper"].attributes["gen_ai.agent.name"] == "helper"
    assert (
        named["execute_tool order_part"].attributes["gen_ai.tool.call.id"] == site.run(run)["calls"][1]["id"]
    )
    assert {span.attributes["error.type"] for span in spans if span.failed} == {
        "HTTP 503, server_error",
        "tool_error",
    }
    chat = [span for span in spans if span.is_client][1].attributes
    expected = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai-compatible",
        "gen_ai.request.model": "stand-in",
        "gen_ai.response.finish_reasons": ["tool_call"],
        "gen_ai.usage.input_tokens": 120,
        "gen_ai.usage.output_tokens": 7,
    }
    assert {name: chat.get(name) for name in expected} == expected
    assert collector.headers[0]["x-team"] == "maintenance"

    other = site.start("Order the part for 742")
    site.pending()
    site.post(f"/v1/runs/{other['id']}/cancel")
    (root,) = [span for span in spans_of(collector, other, "step") if not span.parent]
    assert (root.name, root.attributes["error.type"]) == ("invoke_workflow order-part", "cancelled")
    assert root.trace != trace

    site.change(**CODER)
    coder = Coder(site)
    eventually(
        lambda: coder.request("GET", "/v1/calls/none").status_code == 404, "the agent to be configured"
    )
    session = {"id": coder.call("read_order", {"order_id": "742"})["run_id"]}
    site.deployment.move_clock(601)
    (root,) = [span for span in spans_of(collector, session, "invoke_agent coder") if not span.parent]
    assert (root.attributes["sayso.run.stop_reason"], root.failed) == ("idle", False)

    log = site.company.log
    lines = [json.loads(line) for line in log.splitlines()]
    of_run = [line for line in lines if line.get("run_id") == run["id"]]
    assert [line["event"] for line in of_run] == ["model_request_failed", "run finished"]
    assert {(line["tenant"], line["trace_id"]) for line in of_run} == {(site.name, trace)}
    for hidden in (MARK, model.api_key, site.token("supervisor")):
        assert hidden not in log
        assert hidden.encode() not in b"".join(collector.bodies)


@pytest.fixture
def ask(tmp_path):
    assert run_sayso("init", env=clean_environment(), cwd=tmp_path).returncode == 0

    def run(status=0, **variables):
        env = clean_environment(**variables)
        done = run_sayso("ask", "Why is order 742 still open?", env=env, cwd=tmp_path)
        assert done.returncode == status, done.stderr
        return done.stderr

    return run


def test_without_an_endpoint_the_sdk_is_not_even_imported(ask):
    imported = ask(PYTHONPROFILEIMPORTTIME="1")
    assert "sayso.tracing.spans" in imported
    assert "opentelemetry.sdk" not in imported
    assert "opentelemetry.exporter" not in imported


def test_the_standard_variables_are_obeyed_and_a_command_sends_its_spans_as_it_leaves(ask, collector):
    on = {"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{collector.url}/v1/traces"}
    ask(**on, OTEL_SDK_DISABLED="true")
    ask(**on, OTEL_TRACES_SAMPLER="parentbased_traceidratio", OTEL_TRACES_SAMPLER_ARG="0")
    assert collector.spans == []
    assert "http/protobuf" in ask(2, **on, OTEL_EXPORTER_OTLP_PROTOCOL="grpc")
    assert "not an HTTP URL" in ask(2, OTEL_EXPORTER_OTLP_ENDPOINT=collector.url.removeprefix("http://"))
    # A collector that never answers fails no run, and does not keep the command.
    collector.is_answering.clear()
    ask(**on, OTEL_EXPORTER_OTLP_TIMEOUT="1000")
    assert {span.name.split()[0] for span in collector.spans} == {"invoke_workflow", "step", "execute_tool"}
