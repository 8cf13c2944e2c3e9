"""Where a group's cards are, by their keys in the outbox.

A group with no channel gets its card where the question was asked. If that is a place that only the
asker can see, or is not in Slack at all, each member gets one as a direct message too.
"""

from sayso.db import outbox
from sayso.db.outbox import Address
from sayso.db.transaction import Transaction
from sayso.models.run import Run
from sayso.people import slack_user_of, slack_users_with
from sayso.slack.notices import askers_address, is_direct
from sayso_approvals.models import GroupRequest
from sayso_approvals.quorum import Quorum

# Every change is an edit of every card, and Slack allows the whole app 50 edits a minute.
_MOST_DIRECT_CARDS = 10


def of_group(tx: Transaction, run: Run, panel: Quorum, ask: GroupRequest) -> dict[str, Address]:
    if ask.channel:
        return {ask.card_key: Address(ask.channel)}
    tenant, posted = panel.tenant, outbox.get(tx, ask.card_key)
    asked_in = posted.address if posted else askers_address(run)
    places = {ask.card_key: asked_in} if asked_in else {}
    group = tenant.approvers.get(ask.approvers)
    if group is None or tenant.slack is None or (asked_in and not is_direct(asked_in.channel)):
        return places
    members = slack_users_with(tx, tenant, group.role)
    if asked_in or not group.allow_requester:
        members -= {slack_user_of(tenant, run.person)}
    return places | {ask.card_key + user: Address(user) for user in sorted(members)[:_MOST_DIRECT_CARDS]}
