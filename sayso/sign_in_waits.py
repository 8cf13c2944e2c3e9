"""Parks a run until somebody has signed in to a source, and tells its asker where to do that."""

from sayso.db import Transaction, sign_ins
from sayso.messages import Translator
from sayso.models import EventType, RunState, WaitFor
from sayso.queue.run_job import RunJob
from sayso.slack import blocks
from sayso.slack.notices import tell_asker

PAGE = "/console/connections"
# Whoever signs in next week does not expect last week's writes to be sent.
_LONGEST_MS = 24 * 3600 * 1000
# Signing in wakes the work at once. This covers a change to the configuration.
_RECHECK_SECONDS = 300


def wait_for_sign_in(
    job: RunJob, tx: Transaction, state: RunState, source: str, say: Translator, *, since: int, is_new: bool
) -> WaitFor | None:
    """Return how to wait for the asker's sign-in. None if there is one, or a day has passed `since`."""
    account, until = job.tenant.sources[source].account_of(state.run.person), since + _LONGEST_MS
    if account is None or state.now >= until or sign_ins.get(tx, source, account, locking=True).signed_at:
        return None
    sign_ins.note_awaited(tx, source, account, until)
    if is_new:
        # The link holds no secret. The page takes the visitor's own console session, so it can be shared.
        url = f"{job.runtime.settings.address}{PAGE}"
        state.record(EventType.SIGN_IN_REQUESTED, source=source, person=account or None, url=url)
        text = say("sign_in_yourself" if account else "sign_in_by_operator", source=source)
        link = f"<{blocks.escape(url)}|{say('page_connections')}> · {say('sign_in_console_first')}"
        content = [blocks.plain_section(text), blocks.mrkdwn_context(link)]
        tell_asker(tx, state.run, f"sign-in:{state.run.id}:{source}:{state.run.steps}", text, content)
    return WaitFor(min(_RECHECK_SECONDS, (until - state.now) / 1000), sign_ins.awaited(source))
