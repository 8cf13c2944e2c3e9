"""Puts the services' tasks on a worker, in a process of its own or beside a front door."""

import threading
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from filelock import FileLock, Timeout

from sayso.audit import retention, sealing
from sayso.config.builtins import REMEMBER, SEARCH_MEMORY
from sayso.db.engine import DatabaseUnavailable
from sayso.models import HANDOFF, INVESTIGATE, READ_RESULT, Queue, Task
from sayso.queue.broker import Broker
from sayso.queue.leases import Handler, Leases, RunHandler
from sayso.queue.relay import relaying
from sayso.queue.worker import Worker
from sayso.runtime import Runtime
from sayso.slack.delivery import deliver
from sayso.slack.identity import note_listed_users, refresh_groups, start_timers
from sayso.webhooks import WebhookSender
from sayso_approvals.drill_making import make_drill
from sayso_approvals.fatigue.report import post_digest, start_digests
from sayso_approvals.tasks import tend_approval
from sayso_memory.tasks import sweep_memory
from sayso_orchestrator.automations import schedules
from sayso_orchestrator.metrics import rollups
from sayso_orchestrator.planners.factory import preload
from sayso_orchestrator.runs.finish import cancel_for_erasure, collect
from sayso_orchestrator.runs.handoffs import hand_off, investigate
from sayso_orchestrator.runs.learning import learn_from_call, remember
from sayso_orchestrator.runs.memory import search_memory
from sayso_orchestrator.runs.progress import show_progress
from sayso_orchestrator.runs.read_result import read_result
from sayso_orchestrator.runs.runner import take_step
from sayso_orchestrator.runs.uploads import forget_upload
from sayso_orchestrator.slack.home import publish_home
from sayso_orchestrator.slack.questions import forget_question
from sayso_orchestrator.slack.reviews import post_review
from sayso_workers.discovery import describe_source, recheck_contracts
from sayso_workers.executor import run_call
from sayso_workers.job import BuiltInHandler, Slots, Sources
from sayso_workers.revocation import revoke_sign_in, start_revocations
from sayso_workers.sources.pool import SourcePool

# Threads start only when needed, and most of them wait on a model or a tool.
_THREADS = 512
# Messages are drawn before any is delivered, so that edits merge.
_EAGER = (Task.SHOW_PROGRESS, Task.TEND_APPROVAL, Task.DELIVER)
_DRAIN_SECONDS = 25
_LOCK_POLL_SECONDS = 0.2


@contextmanager
def running_worker(
    runtime: Runtime,
    queues: Collection[Queue] = tuple(Queue),
    threads: int | None = None,
    *,
    pool: SourcePool | None = None,
    housekeeping: bool = True,
) -> Iterator[Worker]:
    """Run a worker for these queues while the block lasts.

    An evaluation brings its own `pool`, and its ledger lives too briefly to need `housekeeping`.
    """
    broker, pool = Broker(runtime.settings.broker_url), pool or SourcePool(runtime)
    built_ins: dict[str, BuiltInHandler] = {
        SEARCH_MEMORY: search_memory,
        REMEMBER: remember,
        READ_RESULT: read_result,
        HANDOFF: hand_off,
        INVESTIGATE: investigate,
    }
    handlers: dict[Task, Handler] = {
        Task.TEND_APPROVAL: partial(tend_approval, runtime),
        Task.MAKE_DRILL: partial(make_drill, runtime),
        Task.POST_DIGEST: partial(post_digest, runtime),
        Task.DELIVER: partial(deliver, runtime),
        Task.SEND_WEBHOOK: WebhookSender(runtime),
        Task.SHOW_PROGRESS: partial(show_progress, runtime),
        Task.PUBLISH_HOME: partial(publish_home, runtime),
        Task.FORGET_QUESTION: partial(forget_question, runtime),
        Task.FORGET_UPLOAD: forget_upload,
        Task.REFRESH_GROUPS: partial(refresh_groups, runtime),
        Task.COLLECT: partial(collect, runtime),
        Task.SWEEP_MEMORY: partial(sweep_memory, runtime, cancel_for_erasure),
        Task.REVIEW_CONFLICT: partial(post_review, runtime),
        Task.LEARN: partial(learn_from_call, runtime),
        Task.ROLL_UP: partial(rollups.roll_up, runtime.ledger),
        Task.DESCRIBE_SOURCE: partial(describe_source, runtime, pool),
        Task.REVOKE_SIGN_IN: partial(revoke_sign_in, runtime),
    }
    call = partial(run_call, Sources(pool, Slots(runtime.ledger), built_ins))
    run_handlers: dict[Task, RunHandler] = {Task.STEP: take_step, Task.CALL: call, Task.BUILT_IN_CALL: call}
    if Queue.STEPS in queues:
        preload(runtime.config)
    runtime.ledger.publish = broker.publish
    if Queue.TOOLS in queues:
        # A worker of its own starts every source now. Beside a front door, each starts on first use.
        recheck_contracts(runtime, at_once=runtime.settings.broker_url is not None)
    leases = Leases(runtime, handlers, run_handlers, queues, threads or _THREADS, _EAGER)
    worker = Worker(runtime.ledger, broker, leases, threads or _THREADS)
    worker.start()
    runtime.runs.worker = leases
    worker.scheduler.repeat("sources", lambda: pool.prune(runtime.config), interval=5)
    if Queue.TOOLS in queues and housekeeping:
        worker.scheduler.repeat("revocations", partial(start_revocations, runtime, {}), interval=5)
    seal = partial(sealing.seal_pending, runtime.ledger, runtime.keys)
    if Queue.STEPS in queues and housekeeping:
        worker.scheduler.repeat("digests", partial(start_digests, runtime, {}), interval=5)
        ticks = partial(schedules.start_due_runs, runtime, set())
        worker.scheduler.repeat("schedules", ticks, schedules.CHECK_SECONDS)
        worker.scheduler.repeat("rollups", partial(rollups.start_rollups, runtime), rollups.CHECK_SECONDS)
        worker.scheduler.repeat("seals", seal, sealing.EVERY_SECONDS)
        worker.scheduler.repeat("retention", partial(_apply_retention, runtime), retention.EVERY_SECONDS)
        worker.scheduler.repeat("user groups", partial(start_timers, runtime, {}), interval=5)
        worker.scheduler.repeat("listed users", partial(note_listed_users, runtime, {}), interval=5)
    with relaying(runtime.ledger.changes, broker):
        try:
            yield worker
        finally:
            worker.stop(_DRAIN_SECONDS)
            pool.close()
            broker.close()
            # Or the run of a `sayso ask` would wait for the next worker.
            with suppress(*DatabaseUnavailable):
                seal()


def _apply_retention(runtime: Runtime) -> bool:
    """Erase nothing while the file is being saved, since its second half may keep content for longer."""
    return not runtime.live_config.write_delay(runtime.config) and retention.apply_retention(runtime)


@contextmanager
def work_gets_done(runtime: Runtime) -> Iterator[None]:
    """Make sure that some worker runs the jobs that this process stores.

    With a broker, it only publishes them. Without one, whichever process holds the data folder's lock runs
    the workers. The others just write rows, and take over if the holder leaves.
    """
    if runtime.settings.broker_url:
        broker = Broker(runtime.settings.broker_url)
        runtime.ledger.publish = broker.publish
        with relaying(runtime.ledger.changes, broker):
            yield
        return
    lock = FileLock(runtime.settings.data_file("workers.lock"), thread_local=False)
    leaving = threading.Event()
    with ExitStack() as held:

        def take_over() -> bool:
            try:
                held.enter_context(lock.acquire(blocking=False))
            except Timeout:
                return False
            held.enter_context(running_worker(runtime))
            return True

        def stand_by() -> None:
            while not leaving.wait(_LOCK_POLL_SECONDS) and not take_over():
                pass

        understudy = threading.Thread(target=stand_by, name="stand-by", daemon=True)
        if not take_over():
            understudy.start()
        try:
            yield
        finally:
            leaving.set()
            if understudy.is_alive():
                understudy.join()
