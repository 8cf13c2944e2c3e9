"""Workflows and hooks for tests of linked runs."""

from pydantic import BaseModel, field_validator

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


def note(run: sayso.Run) -> str:
    return run.call("add_note", order_id="742", text="Chased the supplier.")


def deny_secrets(context):
    return sayso.Deny("It holds a secret.") if "swordfish" in (context.answer or context.question) else None


def ask_always(_context):
    return sayso.Ask("Look at this.")
