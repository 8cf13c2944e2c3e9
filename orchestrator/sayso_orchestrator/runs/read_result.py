"""The built-in `read_result`, which queries a result that the run has stored. No source is called.

The run was marked untrusted, secret or private by the first call, and stays so. What that call's result
vouches for is already known, and a query adds nothing to it: this tool has no `trusted` fields.
"""

from sayso.config.model import Tenant
from sayso.db import Transaction
from sayso.errors import ToolError
from sayso.jsondata import Json
from sayso.models import Actor, Call, RunState
from sayso.policy.gate import permitted_tools
from sayso.results.query import answer_query
from sayso.results.selection import selected
from sayso_orchestrator.runs.answers import cited_call
from sayso_workers.job import CallJob


def read_result(job: CallJob, _tx: Transaction, state: RunState, asker: Actor) -> Json:
    query = job.arguments
    call = cited_call(state.calls, int(query["observation"]), before_step=job.call.step)
    if call is None or not call.status.has_result:
        raise ToolError("This run has no such result. Give the `observation` number in a result's tag.")
    if call.tool not in permitted_tools(job.tenant, state.run, asker):
        raise ToolError("This run may no longer use the tool that gave that result.")
    return answer_query(result_for_models(job.tenant, state, call), query, job.config.limits.result_bytes_shown)


def result_for_models(tenant: Tenant, state: RunState, call: Call) -> Json:
    """Return a call's result without the fields that its tool's `select` leaves out."""
    settings = tenant.tools.get(call.tool)
    return selected(state.result(call), settings.select if settings and call.status.has_result else ())
