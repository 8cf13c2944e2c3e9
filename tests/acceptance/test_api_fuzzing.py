"""Schemathesis, seeded, finds no server error in the API of a tenant that has something of everything.

For a longer search, set SAYSO_TEST_FUZZ to `SEED,EXAMPLES`, and give pytest `--timeout 0`.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.fakes.providers import say
from tests.support import memory
from tests.support.launching import clean_environment
from tests.support.stocked import SUBJECT, stocked_site

SEED, EXAMPLES = os.environ.get("SAYSO_TEST_FUZZ", "8,12").split(",")


def settings_for(ids, spare_fact):
    """Invented names would stop at a 404 or a 422, so most requests use real ones."""
    real = {
        "path.run_id": [ids["run"], ids["quarantined_run"]],
        "path.approval_id": [ids["approval"], ids["approved"]],
        "path.call_id": [ids["call"]],
        "path.fact_id": [ids["fact"]],
        "path.conflict_id": [ids["conflict"]],
        "path.message_id": [ids["message"], ids["other_message"]],
        "path.agent": [ids["agent"]],
        "path.name": [ids["run"], "notes"],
        "query.cursor": ["1", "999999999999999.z"],
        "body.digest": [ids["digest"]],
        "body.keep": [ids["fact"]],
        "body.subject": [SUBJECT],
        "body.source.system": ["erp", "notes"],
    }
    lines = [f"[dictionaries.d{n}]\nvalues = {json.dumps(values)}" for n, values in enumerate(real.values())]
    lines += ["[parameters]", '"query.wait" = 0.01']
    lines += [f'"{name}" = {{dictionary = "d{n}", probability = 0.8}}' for n, name in enumerate(real)]
    # Erasing the fact in dispute would leave nothing for the other routes.
    lines += ["[[operations]]", 'include-method = "DELETE"']
    lines += [f'parameters = {{"path.fact_id" = "{spare_fact}", "query.subject" = "equipment:spare"}}']
    return "\n".join(lines)


@pytest.mark.parametrize("deployment", ["distributed"], indirect=True)
def test_no_request_ends_in_a_server_error(company, model, tmp_path):
    site, ids = stocked_site(company)
    model.script(say("Nothing to report."))
    spare = memory.store(site, "12 V", "erp", subject="equipment:eq-20")
    (tmp_path / "schemathesis.toml").write_text(settings_for(ids, spare.id))
    options = f"""
        --checks not_a_server_error --phases fuzzing --seed {SEED} --max-examples {EXAMPLES}
        --generation-database none --no-shrink --suppress-health-check all --max-redirects 0 --no-color
        --report har --report-har-path sent.har
    """
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{site.deployment.url}/openapi.json"]
    done = subprocess.run(
        [*command, *options.split(), "--header", f"Authorization: Bearer {site.token('operator')}"],
        cwd=tmp_path,
        env=clean_environment(NO_PROXY="127.0.0.1", no_proxy="127.0.0.1"),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr

    # It got past the door: a run with a bad token, or with no real id, would also find nothing.
    sent = json.loads((tmp_path / "sent.har").read_text())["log"]["entries"]
    served = " ".join(
        urlsplit(each["request"]["url"]).path for each in sent if each["response"]["status"] < 300
    )
    assert all(ids[name] in served for name in ("run", "approval", "call", "fact", "conflict"))
