"""The Slack listener that revokes a grant, from its card or from the Home tab."""

from slack_bolt import Ack, App

from sayso.errors import NotFound
from sayso.jsondata import JsonObject
from sayso.keys import new_id
from sayso.runtime import Runtime
from sayso.slack.identity import Click, slack_actor
from sayso.slack.notices import tell
from sayso_approvals import grants
from sayso_approvals.slack.grants import REVOKE
from sayso_orchestrator.slack import home


def listen(app: App, runtime: Runtime) -> None:
    @app.action(REVOKE)
    def clicked(ack: Ack, body: JsonObject, action: JsonObject) -> None:
        tenant_id, _, grant_id = action["value"].partition(" ")
        click, is_at_home = Click(runtime, body, tenant_id), body["container"]["type"] == "view"

        def revoke() -> None:
            if (actor := slack_actor(runtime, tenant_id, body)) is None:
                raise NotFound(click.say("not_listed"))
            grants.revoke(runtime, actor, grant_id)

        if refusal := click.answer(revoke):
            tell(runtime, tenant_id, new_id("refusal"), click.place, refusal)
        if is_at_home:
            home.request(runtime, click.sender)
        ack()
