"""A call's job never ends on the strength of a status that has passed."""

from types import SimpleNamespace

import pytest

from sayso.config.model import Tenant
from sayso.errors import NotNow
from sayso.models import CallStatus, Lease, Task
from sayso_workers import job
from sayso_workers.executor import run_call
from tests.support.states import new_state, propose


def test_a_call_that_was_approved_after_its_job_loaded_it_keeps_its_job(monkeypatch):
    monkeypatch.setattr(job, "translator_for", lambda *_: None)
    loaded = new_state()
    (call,) = propose(loaded, CallStatus.PENDING)
    current = loaded.copy(loaded.now)
    current.move_call(call, CallStatus.QUEUED)
    run_job = SimpleNamespace(
        runtime=None,
        config=None,
        tenant=Tenant(),
        lease=Lease("site", Task.CALL, call.id, "holder", loaded.now),
        run=loaded.run,
        state=loaded,
        loaded=SimpleNamespace(controls=SimpleNamespace(failures={})),
        commit=lambda transition: transition(None, current),
    )
    with pytest.raises(NotNow):
        run_call(None, run_job)
