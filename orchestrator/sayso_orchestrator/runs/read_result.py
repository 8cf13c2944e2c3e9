"""The built-in `read_result`, which queries a stored result or attachment. No source is called.

The run was marked untrusted, secret or private by the first call, and stays so. What that call's result
vouches for is already known, and a query adds nothing to it: this tool has no `trusted` fields.
"""

from sayso.db import Transaction
from sayso.errors import ToolError
from sayso.jsondata import Json
from sayso.models import Actor, RunState
from sayso.policy.gate import permitted_tools
from sayso.results.query import answer_query
from sayso_orchestrator.runs.answers import cited_call
from sayso_orchestrator.runs.attachments import attachments_of
from sayso_orchestrator.runs.summary import result_for_models
from sayso_orchestrator.runs.uploads import whole_content
from sayso_workers.job import BeforeCommit, CallJob, InCommit


@BeforeCommit
def read_result(job: CallJob, asker: Actor) -> InCommit:
    query, state = job.arguments, job.run_job.state
    if sum(name in query for name in ("observation", "attachment", "file")) != 1:
        raise ToolError("Give either `observation` or `attachment`, or else `file`.")
    if "file" in query:
        whole = _file(job, state, query["file"])
    elif "attachment" in query:
        whole = _attachment(job, state, int(query["attachment"]))
    else:
        whole = _result(job, state, asker)
    reply = answer_query(whole, query, job.config.limits.result_bytes_shown)

    def store(_job: CallJob, _tx: Transaction, current: RunState, _asker: Actor) -> Json:
        if "file" in query:  # it may be from a question that this run was not shown
            current.expose(untrusted=True)
        return reply

    return store


def _attachment(job: CallJob, state: RunState, number: int) -> Json:
    attachments = attachments_of(state)
    if number > len(attachments) or attachments[number - 1].content is None:
        raise ToolError("This question came with no such attachment that could be read.")
    item = attachments[number - 1]
    return _file(job, state, item.file) if item.file and item.cuts else item.content


def _file(job: CallJob, state: RunState, file_id: str) -> Json:
    with job.runtime.ledger.read(state.run.tenant) as tx:
        whole = whole_content(tx, state.run, file_id)
    if whole is None:
        raise ToolError("This conversation has no such file that could be read. Ask for it to be sent again.")
    return whole


def _result(job: CallJob, state: RunState, asker: Actor) -> Json:
    call = cited_call(state.calls, int(job.arguments["observation"]), before_step=job.call.step)
    if call is None or not call.status.has_result:
        raise ToolError("This run has no such result. Give the `observation` number in a result's tag.")
    if call.tool not in permitted_tools(job.tenant, state.run, asker):
        raise ToolError("This run may no longer use the tool that gave that result.")
    return result_for_models(job.tenant.tools, state, call)
