"""The command `/sayso away`, which shows, sets or ends a person's cover."""

import re
from collections.abc import Sequence

from sayso.errors import BadInput
from sayso.messages import translator_for
from sayso.models import Actor
from sayso.people import person_for_slack_user
from sayso.runtime import Runtime
from sayso_approvals import cover

# Anything else that begins with the word is a question.
_COMMAND = re.compile(
    r"""(?:away|ausente)
    (?: \s+ (?P<off>off|fim)
      | \s+ (?: <@(?P<user>\w+)(?:\|[^>]*)?> | @?(?P<name>[\w.:-]+) )
        (?: \s+ (?:(?:from|de)\s+)? (?P<starts>\d\S*) )?
        \s+ (?:(?:until|to|até|a)\s+)? (?P<until>\d+[-/.]\S*)
      | \s+ (?P<unclear><?@.*)
    )?""",
    re.IGNORECASE | re.VERBOSE,
)


def read_command(text: str) -> re.Match[str] | None:
    return _COMMAND.fullmatch(text.strip())


def obey(runtime: Runtime, actors: Sequence[Actor], command: re.Match[str]) -> str:
    """Apply the command in each of the sender's tenants, and return the reply."""
    replies = []
    for actor in actors:
        try:
            reply = _obey_in(runtime, actor, command)
        except BadInput as refusal:
            reply = str(refusal)
        replies.append(f"{actor.tenant_id}: {reply}" if len(actors) > 1 else reply)
    return "\n".join(replies)


def _obey_in(runtime: Runtime, actor: Actor, command: re.Match[str]) -> str:
    config = runtime.config
    say = translator_for(config, actor.tenant_id)
    if command["off"]:
        cover.come_back(runtime, actor, "slack")
        return say("away_none")
    if command["until"]:
        delegate = command["name"] or person_for_slack_user(config.tenants[actor.tenant_id], command["user"])
        away = cover.as_typed(say, delegate, command["starts"], command["until"])
        return cover.in_words(say, cover.go_away(runtime, actor, away, "slack"))
    lines = [cover.in_words(say, absence) for absence in cover.involving(runtime, actor)]
    return "\n".join([*(lines or [say("away_none")]), say("away_usage")])
