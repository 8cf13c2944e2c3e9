"""`sayso serve`, `sayso worker` and `sayso migrate`."""

import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from enum import StrEnum
from functools import partial
from typing import Annotated

import structlog
import typer

from sayso.config.values import expand
from sayso.db import replication, schema
from sayso.db.engine import open_engine
from sayso.errors import SetupError
from sayso.models import Queue
from sayso.runtime import Runtime
from sayso.settings import read_settings
from sayso_orchestrator.cli.session import database_errors_explained, open_runtime
from sayso_orchestrator.cli.terminal import show
from sayso_orchestrator.worker_app import running_worker, work_gets_done

log = structlog.get_logger()

_LOOPBACK = "127.0.0.1"
_SCHEMA_CHECK_SECONDS = 2
_BROKER_CHECK_SECONDS = 10


class ServiceName(StrEnum):
    APPROVALS = "approvals"
    MEMORY = "memory"


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on.")] = 8000,
    only: Annotated[
        ServiceName | None, typer.Option(help="Serve only this service's routes, without Slack.")
    ] = None,
) -> None:
    import uvicorn  # workers do without the web stack's memory

    from sayso.web.server import UVICORN_OPTIONS, Server
    from sayso_orchestrator.metrics.routes import is_loopback
    from sayso_orchestrator.slack.app import socket_kept_open
    from sayso_orchestrator.web_app import create_app

    with open_runtime(log_level="info") as opened, _listen(host, port) as listener:
        runtime = _served_at(opened, listener, host)
        if not only and (slack := runtime.config.slack):
            # Better to fail now than on the first question.
            for secret in filter(None, (slack.bot_token, slack.signing_secret, slack.app_token)):
                expand(secret)
        if not only and (oidc := runtime.config.oidc):
            for value in (oidc.issuer, oidc.client_id, oidc.client_secret):
                expand(value)
        app = create_app(runtime, only=only, on_loopback=is_loopback(listener.getsockname()[0]))
        # The keep-alive outlasts clients' and proxies', or a connection may close under their next request.
        config = uvicorn.Config(app, **UVICORN_OPTIONS, timeout_graceful_shutdown=10, timeout_keep_alive=75)
        server = Server(config, runtime)
        # Uvicorn raises the signal again as it returns, which by default would end us before workers drain.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, server.handle_exit)
        with work_gets_done(runtime), nullcontext() if only else socket_kept_open(runtime):
            log.info("serving", url=runtime.settings.public_url)
            server.run([listener])


@contextmanager
def served_in_background(opened: Runtime) -> Iterator[Runtime]:
    """Serve on a free loopback port, in a thread. Yield a runtime whose public URL is that address."""
    import uvicorn

    from sayso.web.server import UVICORN_OPTIONS, Server
    from sayso_orchestrator.web_app import create_app

    with _listen(_LOOPBACK, 0) as listener:
        runtime = _served_at(opened, listener, _LOOPBACK)
        server = Server(
            uvicorn.Config(create_app(runtime), **UVICORN_OPTIONS, timeout_graceful_shutdown=1), runtime
        )
        thread = threading.Thread(target=server.run, args=([listener],), name="web", daemon=True)
        thread.start()
        try:
            yield runtime
        finally:
            server.should_exit = True
            thread.join()


def work(
    queue: Annotated[
        list[Queue] | None, typer.Option(help="The queue to take tasks from. By default, both.")
    ] = None,
    threads: Annotated[
        int | None, typer.Option(min=1, help="The most tasks to run at once. By default, 512.")
    ] = None,
    health_port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Serve /healthz and /readyz on this port.")
    ] = None,
    health_host: Annotated[str, typer.Option(help="The address to listen on for --health-port.")] = _LOOPBACK,
) -> int:
    queues = queue or list(Queue)
    endings: list[SetupError | None] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: endings.append(None))
    with open_runtime(log_level="info") as runtime, ExitStack() as serving:
        if runtime.settings.broker_url is None:
            raise SetupError(
                "A worker needs SAYSO_BROKER_URL. Without one, `sayso serve` runs the workers itself."
            )
        started = threading.Event()
        if health_port:
            from sayso_orchestrator.health import health_served  # other workers do without its memory

            listener = _listen(health_host, health_port)
            serving.enter_context(health_served(runtime, listener, lambda: started.is_set() and not endings))

        def leave_if_refused(check: Callable[[], None]) -> None:
            try:
                check()
            except SetupError as error:
                endings.append(error)

        with running_worker(runtime, queues, threads) as worker:
            check_schema = partial(schema.require_current, runtime.ledger.engine)
            worker.scheduler.repeat("schema", partial(leave_if_refused, check_schema), _SCHEMA_CHECK_SECONDS)
            # Redis may have been away at the start, or its address may lead to another server by now.
            check_broker = partial(leave_if_refused, worker.broker.refuse_cluster)
            worker.scheduler.repeat("broker", check_broker, _BROKER_CHECK_SECONDS)
            check_standbys = partial(replication.warn_if_asynchronous, runtime.ledger)
            worker.scheduler.repeat("standbys", check_standbys, replication.CHECK_SECONDS)
            started.set()
            log.info("worker started", queues=[str(name) for name in queues])
            # A signal may reach another thread. Then its handler runs only when this one wakes.
            while not endings:
                time.sleep(0.2)
    if endings[0]:
        raise endings[0]
    return int(worker.failed)


def migrate() -> None:
    engine = open_engine(read_settings())
    with database_errors_explained():
        changed = schema.migrate(engine)
    engine.dispose()
    show(f"{'Upgraded the schema to' if changed else 'The schema is already at'} {schema.HEAD}.")


def _served_at(runtime: Runtime, listener: socket.socket, host: str) -> Runtime:
    address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
    known = {"public_url": runtime.settings.public_url or address}
    return replace(runtime, settings=runtime.settings.model_copy(update=known))


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise SetupError(f"Cannot listen on {host}, port {port}: {error.strerror or error}.") from None
    # Accepted sockets inherit this. Without it a kept-alive client waits 40 ms for each body.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
