"""A spec that is spread over several files, as DigitalOcean's is."""

import json

import pytest

from tests.integration.openapi.support import spec_of
from tests.support.deployment import clean_environment, run_sayso
from tests.support.sites import BUDGET

TEXT = {"type": "string"}
CREATE = {
    "operationId": "create",
    "parameters": [{"$ref": "../shared.json#/region"}],
    "requestBody": {"required": True, "content": {"application/json": {"$ref": "#/x-media"}}},
    "x-media": {"schema": {"$ref": "models/job.json"}},
}
JOB = {
    "required": ["name"],
    "properties": {
        "name": {"$ref": "#/$defs/value"},
        "size": {"$ref": "size.json"},
        "owner": {"$ref": "../../spec.json#/components/schemas/Owner"},
        "parent": {"$ref": "job.json"},
    },
    "$defs": {"value": TEXT},
}
# The same pointer as the job's name has, in another file.
SIZE = {"$ref": "#/$defs/value", "$defs": {"value": {"type": "integer"}}}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(json.dumps(content))


@pytest.mark.parametrize("deployment", ["embedded"], indirect=True)
def test_references_are_followed_and_a_change_to_any_file_withholds_the_tool(company, api, tmp_path):
    paths = {"/jobs": {"post": {"$ref": "jobs/create.json"}}}
    files = {
        "spec.json": spec_of(paths, components={"schemas": {"Owner": TEXT}}),
        "shared.json": {"region": {"name": "region", "in": "query", "schema": TEXT}},
        "jobs/create.json": CREATE,
        "jobs/models/job.json": JOB,
        "jobs/models/size.json": SIZE,
    }
    write(tmp_path, files)
    job = {"name": "Nightly", "size": 2, "owner": "ana", "parent": {"name": "All"}}
    calls = [
        {"tool": "create", "arguments": given} for given in (job | {"size": "2"}, job | {"region": "eu"})
    ]
    site = company.site(
        sources={"jobs": {"openapi": str(tmp_path / "spec.json"), "base_url": api.url}},
        tools={"create": {"source": "jobs", "effect": "write"}},
        agents={
            "maker": {
                "script": [{"calls": calls}, {"answer": "Done."}],
                "tools": ["create"],
                "budget": BUDGET,
            }
        },
    )
    site.ask(agent="maker")
    assert [(sent.line, json.loads(sent.body)) for sent in api.requests] == [("POST /jobs?region=eu", job)]

    write(tmp_path, {"jobs/models/size.json": SIZE | {"description": "In terabytes."}})
    site.ask(agent="maker")
    assert len(api.requests) == 1


def test_an_operation_whose_reference_cannot_be_followed_is_left_out_with_the_cause(api, tmp_path):
    causes = {
        "../outside.json": "leads out of the spec's folder",
        "%2E%2E/outside.json": "leads out of the spec's folder",
        str(tmp_path / "outside.json"): "leads out of the spec's folder",
        "link.json": "leads out of the spec's folder",
        f"{api.url}/create.json": "is a URL",
        "missing.json": "leads to a file that cannot be used",
        "empty.yaml": "points at nothing",
        "loop.json": "leads back to itself",
    }
    paths = {f"/{number}": {"post": {"$ref": reference}} for number, reference in enumerate(causes)}
    tenant = {
        "sources": {"jobs": {"openapi": "api/spec.json", "base_url": api.url}},
        "tools": {"create": {"source": "jobs", "name": "POST /0", "effect": "write"}},
    }
    files = {
        "sayso.yaml": {"version": 1, "tenants": {"a": tenant}},
        "outside.json": {"operationId": "outside"},
        "api/spec.json": spec_of(paths),
        "api/empty.yaml": None,
        "api/loop.json": {"$ref": "./loop.json"},
    }
    write(tmp_path, files)
    (tmp_path / "api/link.json").symlink_to(tmp_path / "outside.json")

    checked = run_sayso("check", env=clean_environment(), cwd=tmp_path)
    assert (checked.returncode, "leads out of the spec's folder" in checked.stderr) == (2, True)
    printed = run_sayso("tools", "discover", env=clean_environment(), cwd=tmp_path).stdout
    left_out = [line for line in printed.splitlines() if "Left out" in line]
    for line, cause in zip(left_out, causes.values(), strict=True):
        assert cause in line
    assert api.requests == []
