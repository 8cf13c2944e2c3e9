"""Puts webhooks in the outbox, and sends them, signed as the Standard Webhooks specification says.

A webhook is stored in the commit that causes it, and is sent at least once. Each has a lane of its own, so
one that a receiver refuses holds up no other, and runs that end together wait for no shared row.
"""

import asyncio
import hashlib
import ssl
import threading
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from urllib.parse import urlsplit

import structlog
from standardwebhooks.webhooks import EmptyWebhookSecretError
from standardwebhooks.webhooks import Webhook as Signer

from sayso.config.model import Tenant
from sayso.config.values import VARIABLE, expand
from sayso.config.webhooks import Webhook, WebhookEvent
from sayso.db import Transaction, jobs, outbox
from sayso.db.outbox import Address, Message
from sayso.errors import SetupError
from sayso.jsondata import Json, compact
from sayso.models import Done, JobResult, Lease, RetryIn, RunState, WaitFor
from sayso.runtime import Runtime
from sayso.times import backoff, moment, on_shared_loop

log = structlog.get_logger()

_TIMEOUT_SECONDS = 15
_FIRST_PAUSE, _LONGEST_PAUSE = 1, 3600
_MOST_FAILURES = 36
"""With those pauses, the last try comes a day after the first."""
_AT_ONCE = 8
"""For each receiver and worker, so that one which hangs cannot take the threads that runs need."""
_LONGEST_WAIT_FOR_ROOM = 300


def notify(tx: Transaction, state: RunState, tenant: Tenant | None, event: WebhookEvent, **ids: Json) -> None:
    """Owe a message to each webhook that wants the event just recorded. `ids` must hold no content."""
    run = state.run
    if tenant is None or run.drill_of:
        return
    for webhook in (webhook for webhook in tenant.webhooks if event in webhook.events):
        data = {"tenant": run.tenant, "run_id": run.id, **ids}
        body = {"type": event, "timestamp": moment(state.now).isoformat(), "data": data}
        key = f"{_prefix(webhook)}{run.id}:{run.last_seq}"
        outbox.put(tx, key, Address(_shown(webhook)), body, lane=key, run_id=run.id)


def _prefix(webhook: Webhook) -> str:
    """Begin the keys of a webhook's messages. They name it by a digest, as its URL may hold a secret."""
    return f"{outbox.WEBHOOK}{hashlib.sha256(webhook.url.encode()).hexdigest()[:16]}:"


def _shown(webhook: Webhook) -> str:
    """Name a receiver for operators: by its host, or by the variable that holds its URL."""
    variable = VARIABLE.search(webhook.url)
    return variable[0] if variable else urlsplit(webhook.url).netloc.rpartition("@")[2]


@dataclass(frozen=True)
class _Failure:
    cause: str
    is_final: bool = False
    retry_after: int = 0


class WebhookSender:
    """The handler of a webhook's job."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._room: dict[tuple[str, str], threading.Semaphore] = defaultdict(
            lambda: threading.Semaphore(_AT_ONCE)
        )

    def __call__(self, lease: Lease, tx: Transaction) -> JobResult:
        # `tx` begins only after the request, so no connection is held during it.
        with self._runtime.ledger.read(lease.tenant_id) as reading:
            message = outbox.next_owed(reading, lease.subject)
        if message is None:
            return Done()
        tenant = self._runtime.config.tenants.get(lease.tenant_id) or Tenant()
        webhook = next((each for each in tenant.webhooks if message.key.startswith(_prefix(each))), None)
        if webhook is None:
            return _note_failure(tx, message, _Failure("webhook_removed"))
        receiver = _prefix(webhook)
        if not (room := self._room[lease.tenant_id, receiver]).acquire(blocking=False):
            # The end of each request wakes one. In case that is missed, each looks again, ever more rarely.
            age = (lease.claimed_at - message.created_at) / 1000
            return WaitFor(min(max(age, _FIRST_PAUSE), _LONGEST_WAIT_FOR_ROOM), receiver)
        try:
            failure = on_shared_loop(_post(webhook, message)).result()
        finally:
            room.release()
        if failure is None:
            outbox.forget(tx, message)
        result = _note_failure(tx, message, failure) if failure else Done()
        jobs.wake(tx, receiver, only_oldest=True)
        return result


def _note_failure(tx: Transaction, message: Message, failure: _Failure) -> JobResult:
    failures = message.failures + 1
    is_given_up = failure.is_final or failures >= _MOST_FAILURES
    outbox.mark_failed(tx, message, failure.cause, for_good=is_given_up)
    about = {"run_id": message.run_id, "receiver": message.address.channel}
    log.warning("a webhook was not delivered", **about, cause=failure.cause, given_up=is_given_up)
    pause = max(backoff(failures, _FIRST_PAUSE, _LONGEST_PAUSE), min(failure.retry_after, _LONGEST_PAUSE))
    return Done() if is_given_up else RetryIn(pause)


async def _post(webhook: Webhook, message: Message) -> _Failure | None:
    """Send a message. Only a 2xx counts: no redirect is followed, and no body is read."""
    import httpx2  # only a worker that sends webhooks pays for it

    body, now = compact(message.body), datetime.now(UTC)
    try:
        url, signer = expand(webhook.url), Signer(expand(webhook.secret))
    except SetupError:
        return _Failure("variable_not_set")
    except (ValueError, EmptyWebhookSecretError):
        return _Failure("secret_not_base64")
    headers = {
        "content-type": "application/json",
        "webhook-id": message.id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": signer.sign(message.id, now, body),
    }
    try:
        # A client of its own, so that no receiver's cookie is kept.
        async with (
            asyncio.timeout(_TIMEOUT_SECONDS),
            httpx2.AsyncClient(verify=_trusted_authorities(), timeout=None) as client,
            client.stream("POST", url, content=body, headers=headers) as response,
        ):
            status, asked = response.status_code, response.headers.get("retry-after", "")
    except Exception as error:  # noqa: BLE001 - a bad URL raises other kinds, and its text may quote the URL
        return _Failure(type(error).__name__)
    if httpx2.codes.is_success(status):
        return None
    retry_after = int(asked) if asked.isdecimal() and len(asked) < 10 else 0
    return _Failure(f"HTTP {status}", status == httpx2.codes.GONE, retry_after)


@cache
def _trusted_authorities() -> ssl.SSLContext:
    import httpx2

    return httpx2.create_ssl_context()
