"""The workload on DBOS and on LangGraph, each in as many processes as Sayso has workers."""

import multiprocessing
import os
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any, TypedDict

from benchmarks.throughput.systems import TURNS

Submit = Callable[[int, float], None]

_DBOS_ACCEPTED = "SELECT count(*) FROM dbos.workflow_status WHERE status = 'SUCCESS'"
# A run's checkpoints are numbered from -1, and the one after its last node has this number.
_LANGGRAPH_ACCEPTED = f"SELECT count(*) FROM checkpoints WHERE (metadata ->> 'step')::int = {2 * TURNS - 1}"


@dataclass(frozen=True)
class Tuning:
    processes: int = 2
    concurrency: int = 8
    """Runs at once in each process. For the DBOS queue, 0 is no limit."""
    connections: int = 8


@dataclass(frozen=True)
class Peer:
    database_url: str
    accepted: str
    pids: list[int]
    pipes: list[Connection]

    def submit(self, count: int, turn_seconds: float = 0) -> None:
        for number, pipe in enumerate(self.pipes):
            pipe.send((len(range(number, count, len(self.pipes))), turn_seconds))


@contextmanager
def running_peer(name: str, database_url: str, tuning: Tuning) -> Iterator[Peer]:
    context, pipes, processes = multiprocessing.get_context("spawn"), [], []
    try:
        # One at a time, since the first makes the tables.
        for _ in range(tuning.processes):
            ours, theirs = context.Pipe()
            processes.append(context.Process(target=_serve, args=(name, database_url, tuning, theirs)))
            processes[-1].start()
            theirs.close()
            ours.recv()
            pipes.append(ours)
        accepted = _LANGGRAPH_ACCEPTED if name == "langgraph" else _DBOS_ACCEPTED
        yield Peer(database_url, accepted, [each.pid or 0 for each in processes], pipes)
    finally:
        for process in processes:
            process.kill()
            process.join()


def _serve(name: str, database_url: str, tuning: Tuning, pipe: Connection) -> None:
    os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false")
    if name == "langgraph":
        submit = _langgraph(database_url, tuning)
    else:
        submit = _dbos(database_url, tuning, queued=name == "dbos_queue")
    pipe.send("ready")
    while True:
        submit(*pipe.recv())


def _turn(number: int, seconds: float) -> dict[str, Any]:
    if seconds:
        time.sleep(seconds)
    return {"answer": "Done."} if number == TURNS else {"order_id": str(number)}


def _read(order_id: str) -> dict[str, Any]:
    return {"id": order_id, "status": "open"}


def _dbos(database_url: str, tuning: Tuning, *, queued: bool) -> Submit:
    from dbos import DBOS

    DBOS(
        config={
            "name": "peer",
            "system_database_url": database_url,
            "application_version": "1",
            "executor_id": str(os.getpid()),
            "sys_db_pool_size": tuning.connections,
            "enable_otlp": False,
            "log_level": "ERROR",
        }
    )
    turn, read = DBOS.step()(_turn), DBOS.step()(_read)

    def run(seconds: float) -> str:
        number = 1
        while "answer" not in (proposal := turn(number, seconds)):
            read(proposal["order_id"])
            number += 1
        return str(proposal["answer"])

    agent = DBOS.workflow()(run)
    DBOS.launch()
    if not queued:
        return _on_threads(agent, tuning)
    queue = DBOS.register_queue(
        "runs", polling_interval_sec=0.01, worker_concurrency=tuning.concurrency or None
    )

    def enqueue(count: int, seconds: float) -> None:
        for _ in range(count):
            queue.enqueue(agent, seconds)

    return enqueue


class _State(TypedDict):
    seconds: float
    seen: list[dict[str, Any]]
    proposal: dict[str, Any]


def _langgraph(database_url: str, tuning: Tuning) -> Submit:
    from langgraph.checkpoint.postgres import PostgresSaver
    from langgraph.graph import END, START, StateGraph
    from psycopg.rows import dict_row
    from psycopg_pool import ConnectionPool

    options = {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}
    pool: Any = ConnectionPool(database_url, min_size=tuning.connections, kwargs=options, open=True)
    graph = StateGraph(_State)
    graph.add_node("turn", lambda state: {"proposal": _turn(len(state["seen"]) + 1, state["seconds"])})
    graph.add_node("read", lambda state: {"seen": [*state["seen"], _read(state["proposal"]["order_id"])]})
    graph.add_edge(START, "turn")
    graph.add_conditional_edges("turn", lambda state: END if "answer" in state["proposal"] else "read")
    graph.add_edge("read", "turn")
    PostgresSaver(pool).setup()
    with pool.connection() as connection:
        # So that the benchmark's own polling costs it next to nothing.
        watched = _LANGGRAPH_ACCEPTED.partition(" WHERE ")[2]
        connection.execute(f"CREATE INDEX IF NOT EXISTS ended ON checkpoints (thread_id) WHERE {watched}")
    # A saver holds a lock through each commit, even with a pool, so threads that shared one would queue.
    own = threading.local()

    def run(seconds: float) -> None:
        if not hasattr(own, "agent"):
            own.agent = graph.compile(checkpointer=PostgresSaver(pool))
        thread: Any = {"configurable": {"thread_id": uuid.uuid4().hex}}
        own.agent.invoke(_State(seconds=seconds, seen=[], proposal={}), thread, durability="sync")

    return _on_threads(run, tuning)


def _on_threads(run: Callable[[float], object], tuning: Tuning) -> Submit:
    threads = ThreadPoolExecutor(tuning.concurrency)

    def submit(count: int, seconds: float) -> None:
        list(threads.map(run, [seconds] * count))

    return submit
