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
from sayso_workers.job import CallJob


def read_result(job: CallJob, _tx: Transaction, state: RunState, asker: Actor) -> Json:
    query = job.arguments
    if ("observation" in query) == ("attachment" in query):
        raise ToolError("Give either `observation` or `attachment`.")
    whole = (
        _attachment(state, int(query["attachment"])) if "attachment" in query else _result(job, state, asker)
    )
    return answer_query(whole, query, job.config.limits.result_bytes_shown)


def _attachment(state: RunState, number: int) -> Json:
    attachments = attachments_of(state)
    if number > len(attachments) or attachments[number - 1].content is None:
        raise ToolError("This question came with no such attachment that could be read.")
    return attachments[number - 1].content


def _result(job: CallJob, state: RunState, asker: Actor) -> Json:
    call = cited_call(state.calls, int(job.arguments["observation"]), before_step=job.call.step)
    if call is None or not call.status.has_result:
        raise ToolError("This run has no such result. Give the `observation` number in a result's tag.")
    if call.tool not in permitted_tools(job.tenant, state.run, asker):
        raise ToolError("This run may no longer use the tool that gave that result.")
    return result_for_models(job.tenant.tools, state, call)
