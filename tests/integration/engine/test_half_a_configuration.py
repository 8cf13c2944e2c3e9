"""An editor saves the configuration in place, and stalls halfway."""

import json
import os
import threading
import time
from contextlib import contextmanager

import pytest

from tests.fakes.providers import call, say
from tests.support.waiting import eventually

NOTE = call("add_note", {"order_id": "742", "text": "Seen."})
HOOK = "import sayso\n\ndef refuse(context):\n    return sayso.Deny('No notes.')\n"


def write_in_place(company):
    config = company.config | {"tenants": {site.name: site.config for site in company.sites}}
    path = company.deployment.variables["config"]
    path.write_text(json.dumps(config))
    return path


@contextmanager
def still_saving(company):
    """Keep the file changing, however slow the machine is."""
    path, saved = write_in_place(company), threading.Event()

    def touch():
        while not saved.wait(0.5):
            path.touch()

    (editor := threading.Thread(target=touch)).start()
    try:
        yield
    finally:
        saved.set()
        editor.join()


def waits_or_ends(site, run):
    return eventually(lambda: (status := site.run(run)["status"]) != "running" and status)


def sleep_for_a_minute(site, run):
    """Put off a held run's next look at the file. A clock that jumped during a look would count as work."""
    later = (
        "UPDATE work SET due_at = (SELECT now FROM clock) + 60000 "
        "WHERE task = 'sayso.step' AND subject = :run AND holder IS NULL RETURNING 1"
    )
    eventually(lambda: site.deployment.sql(later, run=run["id"]))


def test_writes_wait_for_the_whole_file_and_keep_their_deadline(company, model, tmp_path):
    denied, hooked, allowed = company.site(), company.site(), company.site()
    runs = {}
    assert allowed.ask("Why is order 742 still open?")["stop_reason"] == "accepted"
    with still_saving(company):
        for site in (denied, hooked, allowed):
            model.script(NOTE)
            runs[site] = site.start()
            assert waits_or_ends(site, runs[site]) == "waiting"
        model.script(*[say("Done.")] * 3)
        assert allowed.ask("Why is order 742 still open?")["stop_reason"] == "accepted"  # reads go on
        for site, run in runs.items():
            sleep_for_a_minute(site, run)
        company.deployment.move_clock(180)  # past the runs' deadline, had it not stood still
    denied.config["rules"].append({"name": "no-notes", "decision": "deny", "tool": "add_note"})
    (tmp_path / "hook.py").write_text(HOOK)
    hooked.config["hooks"] = [{"name": "no", "on": "call", "python": f"{tmp_path / 'hook.py'}:refuse"}]
    write_in_place(company)
    saved_at = time.monotonic()
    assert [site.finished(run)["stop_reason"] for site, run in runs.items()] == ["accepted"] * 3
    assert time.monotonic() - saved_at > 4.9
    assert [len(site.erp.requests("add_note")) for site in runs] == [0, 0, 1]


@pytest.mark.parametrize("deployment", ["embedded"], indirect=True)
def test_a_write_in_doubt_is_not_sent_again_meanwhile(company, model):
    site = company.site(tools={"add_note": {"idempotent": True}})
    model.script(NOTE, say("Done."))
    for fault in ("hold", "crash"):
        site.erp.switch(fault, "add_note")
    run = site.start()
    site.erp.wait_until("held", "add_note")
    write_in_place(company)
    site.erp.restore("hold")
    site.unknown_calls()
    site.erp.restore()
    company.deployment.move_clock(5)
    time.sleep(1)
    assert len(site.erp.requests("add_note")) == 1
    company.publish()
    assert site.finished(run)["stop_reason"] == "accepted"
    assert len(site.erp.requests("add_note")) == 2


@pytest.mark.parametrize("deployment", ["embedded"], indirect=True)
def test_a_built_in_write_waits_too(company, model):
    site = company.site(memory={"sources": {"erp": "reported"}})
    fact = {"subject": "order:742", "attribute": "status", "value": "open", "observation": 1}
    model.script(call("read_order", {"order_id": "742"}), call("remember", fact), say("Done."))
    site.ask("Why is order 742 still open?")
    write_in_place(company)
    run = site.start()
    assert waits_or_ends(site, run) == "waiting"
    company.publish()
    assert [step["status"] for step in site.finished(run)["calls"]] == ["succeeded"] * 2


def test_a_process_that_starts_on_half_a_file_obeys_the_rest(company, site, model, tmp_path):
    (tmp_path / "checks.py").write_text(HOOK)
    model.script(NOTE, say("Done."))
    company.deployment.kill()
    path = write_in_place(company)
    os.utime(path, (time.time() + 600,) * 2)  # however slowly they start, they find it fresh
    company.deployment.start()
    run = site.start()
    time.sleep(1)
    company.change(hooks=[{"name": "no-notes", "on": "call", "python": f"{tmp_path / 'checks.py'}:refuse"}])
    assert site.finished(run)["stop_reason"] == "accepted"
    assert site.erp.requests("add_note") == []
