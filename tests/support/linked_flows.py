"""Workflows and hooks for tests of linked runs."""

from contextlib import suppress
from typing import Literal

from pydantic import BaseModel, create_model, field_validator

import sayso


class Cause(BaseModel):
    part_id: str
    late: bool

    @field_validator("part_id")
    @classmethod
    def _is_a_part(cls, value):
        if not value.startswith("P-"):
            raise ValueError("not a part")
        return value


def investigate_and_order(run: sayso.Run) -> str:
    cause = run.investigate(Cause, "helper", "Which part holds up order 742?")
    return f"Ordered as {run.call('order_part', order_id='742', part_id=cause.part_id)['purchase']}."


def investigate_twice(run: sayso.Run) -> str:
    return str([run.investigate(int, "helper", f"Count the notes of order {order}.") for order in (1, 2)])


def investigate_and_read(run: sayso.Run) -> str:
    return str(run.call("read_history", order_id=run.investigate(Cause, "helper", "Which?").part_id[2:]))


def choose_a_spare(run: sayso.Run) -> str:
    spares = tuple(fact["value"] for fact in run.call("search_memory", query="spare")["facts"])
    return run.investigate(create_model("Choice", spare=Literal[spares]), "helper", "Which is best?").spare


def note(run: sayso.Run) -> str:
    return run.call("add_note", order_id="742", text="Chased the supplier.")


def deny_secrets(context):
    return sayso.Deny("It holds a secret.") if "swordfish" in (context.answer or context.question) else None


def ask_always(_context):
    return sayso.Ask("Look at this.")


def hold_back_the_helper(context):
    return sayso.Deny("Not this agent.") if context.agent == "helper" and context.tool != "handoff" else None


def note_whatever_is_found(run: sayso.Run) -> str:
    with suppress(sayso.CallFailed):
        run.investigate(Cause, "helper", "Which part holds up order 742?")
    return note(run)
