import json
import threading
from contextlib import closing

from sayso.db import runs
from sayso.models import Actor, StopReason
from sayso.runtime import Runtime
from sayso.settings import Settings
from sayso_orchestrator.runs.start import Question, start_run
from sayso_orchestrator.worker_app import running_worker
from tests.support.waiting import eventually

AGENT = {"script": [{"answer": "Done."}], "budget": {"max_steps": 2, "deadline": "1m", "max_cost": 1}}
CONFIG = {"version": 1, "tenants": {"site": {"people": {"ana": {}}, "agents": {"clerk": AGENT}}}}


def stop_reason(runtime, run_id):
    with runtime.ledger.read("site") as tx:
        return runs.get(tx, run_id).stop_reason


def answer_one_question(folder):
    folder.mkdir()
    (config := folder / "sayso.yaml").write_text(json.dumps(CONFIG))
    settings = Settings(config=config, data_dir=folder, database_url=None, broker_url=None)
    with closing(Runtime.open(settings)) as runtime, running_worker(runtime):
        run, _ = start_run(runtime, Actor("site", "ana", frozenset()), Question("Hello", agent="clerk"))
        assert eventually(lambda: stop_reason(runtime, run.id)) is StopReason.ACCEPTED
        assert [thread.name for thread in threading.enumerate()].count("celery") == 1


def test_a_process_can_run_one_worker_after_another(tmp_path):
    answer_one_question(tmp_path / "first")
    answer_one_question(tmp_path / "second")
