"""Hooks as an operator would write them, and some that go wrong."""

import asyncio
import sys
import threading
import time

import sayso

release = threading.Event()
crowd = threading.Barrier(24)


def zero_amount(context: sayso.HookContext):
    if context.arguments["amount"] == 0:
        return sayso.Flag(f"The amount for {context.arguments['part_id']} is 0.00.")
    return None


async def by_keyword(context: sayso.HookContext):
    """Does what the text says: `deny: ...`, `ask: ...` or `flag: ...`."""
    await asyncio.sleep(0)
    texts = {"question": context.question, "call": context.arguments.get("text"), "answer": context.answer}
    for word, result in {"deny: ": sayso.Deny, "ask: ": sayso.Ask, "flag: ": sayso.Flag}.items():
        if word in (text := texts[context.on] or ""):
            return result(f"It says {text.partition(word)[2]}")
    return None


def lines_up(context):
    """Lets 24 steps go to their commits at the same moment."""
    crowd.wait(30)


def meddles(context):
    context.arguments["amount"] = 1


def raises(context):
    raise ValueError(f"hunter2 {context.arguments}")


def exits(context):
    sys.exit(0)


def hangs(context):
    release.wait(20)


async def hangs_async(context):
    await asyncio.sleep(20)


def dawdles(context):
    time.sleep(0.3)


def allows(context):
    return True


def gives_no_reason(context):
    return sayso.Flag(None)


def takes_nothing():
    return None
