"""The payloads that Slack refuses. The numbers are written out here, so that they check the product's own."""

import json

from slack_sdk.errors import SlackObjectFormationError
from slack_sdk.models.blocks import Block
from slack_sdk.models.views import View

# Slack's total is undocumented, and has been met not far above this.
MAX_SERIALISED_BLOCKS = 10_000

# For each type, the most that each field holds: characters of a text, or items of a list.
_MAXIMA = {
    "section": {"text": 3000, "fields": 10},
    "header": {"text": 150},
    "actions": {"elements": 25},
    "context": {"elements": 10},
    "input": {"label": 2000, "hint": 2000},
    "button": {"text": 75, "value": 2000, "url": 3000},
    "plain_text_input": {"initial_value": 3000},
    "plain_text": {"text": 3000},
    "mrkdwn": {"text": 3000},
    "modal": {"title": 24, "submit": 24, "close": 24},
    "plan": {"title": 256, "tasks": 50},
    "task_card": {"title": 256},
    "confirm": {"title": 100, "text": 300, "confirm": 30, "deny": 30},
}
_MAXIMA_ANYWHERE = {"action_id": 255, "block_id": 255, "callback_id": 255, "placeholder": 150}
_REQUIRED = {
    "header": ["text"],
    "actions": ["elements"],
    "context": ["elements"],
    "input": ["label", "element"],
    "button": ["text"],
    "plain_text": ["text"],
    "mrkdwn": ["text"],
    "modal": ["title"],
    "plan": ["title", "tasks"],
    "task_card": ["task_id", "title", "status"],
}
_PLAIN_ONLY = {"header", "button", "input", "modal"}
_FOREIGN_KEY = {"plain_text": "verbatim", "mrkdwn": "emoji"}


class Refusal(Exception):
    def __init__(self, error, detail=""):
        super().__init__(f"{error} ({detail})" if detail else error)
        self.error = error


def nodes(value):
    """Every object at any depth."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for inner in value:
            yield from nodes(inner)


def text_objects(value):
    return [node for node in nodes(value) if isinstance(node.get("text"), str)]


def check_message(text, blocks, markdown_text=None):
    if markdown_text and (text or blocks):
        raise Refusal("markdown_text_conflict")
    if len(markdown_text or "") > 12_000:
        raise Refusal("msg_too_long")
    if not (text or blocks or markdown_text):
        raise Refusal("no_text")
    if problem := next(_block_problems(blocks, most=50), None):
        raise Refusal("invalid_blocks", problem)
    if (size := len(json.dumps(blocks, ensure_ascii=False))) > MAX_SERIALISED_BLOCKS:
        raise Refusal("msg_blocks_too_long", f"{size} characters")


def check_view(view, kind):
    if not isinstance(view, dict) or view.get("type") != kind:
        raise Refusal("invalid_arguments", f"the view must be a {kind}")
    if len(json.dumps(view, ensure_ascii=False).encode()) > 250_000:
        raise Refusal("view_too_large")
    if problem := next(_view_problems(view), None):
        raise Refusal("invalid_arguments", problem)


def _view_problems(view):
    yield from _block_problems(view.get("blocks"), most=100)
    for node in nodes({**view, "blocks": []}):
        yield from _node_problems(node, node.get("type"))
    has_inputs = any(block["type"] == "input" for block in view["blocks"])
    if view["type"] == "modal" and has_inputs and "submit" not in view:
        yield "a modal with inputs needs a submit button"
    yield from _sdk_problems(lambda: View(**view))


def _block_problems(blocks, most):
    if not isinstance(blocks, list) or not all(isinstance(block, dict) for block in blocks):
        yield "blocks must be a list of objects"
        return
    if len(blocks) > most:
        yield f"more than {most} blocks"
    yield from _repeats(blocks, "block_id")
    if sum(len(block.get("text", "")) for block in blocks if block.get("type") == "markdown") > 12_000:
        yield "more than 12000 characters of markdown"
    for block in blocks:
        yield from _repeats(nodes(block), "action_id")
        yield from _repeats(nodes(block), "task_id")
        for task in block.get("tasks", []):
            yield from _sdk_problems(lambda task=task: Block.parse(task))
        for node in nodes(block):
            yield from _node_problems(node, node.get("type", "confirm" if "deny" in node else None))
        yield from _sdk_problems(lambda block=block: Block.parse(block))


def _node_problems(node, kind):
    for key in _REQUIRED.get(kind, []):
        if not node.get(key):
            yield f"{kind} needs {key}"
    for key, most in (_MAXIMA_ANYWHERE | _MAXIMA.get(kind, {})).items():
        if key in node and not 0 < _length(node[key]) <= most:
            yield f"{kind}.{key} must hold 1 to {most}"
    if any(_length(text) > 2000 for text in node.get("fields", [])):
        yield "a section's field holds at most 2000"
    if max(node.get("min_length", 0), node.get("max_length", 0)) > 3000:
        yield "an input holds at most 3000"
    yield from _text_type_problems(node, kind)


def _text_type_problems(node, kind):
    if _FOREIGN_KEY.get(kind) in node:
        yield f"{kind} takes no {_FOREIGN_KEY[kind]}"
    if kind in _PLAIN_ONLY or kind == "section":
        types = ["plain_text"] if kind in _PLAIN_ONLY else ["plain_text", "mrkdwn"]
        for key in node.keys() & {"text", "label", "hint", "title", "submit", "close"}:
            if not isinstance(node[key], dict) or node[key].get("type") not in types:
                yield f"{kind}.{key} must be a {' or '.join(types)} object"


def _length(value):
    value = value.get("text") if isinstance(value, dict) else value
    return len(value) if isinstance(value, str | list) else 0


def _repeats(objects, key):
    values = [each[key] for each in objects if key in each]
    if len(values) != len(set(values)):
        yield f"{key} must be unique"


def _sdk_problems(build):
    try:
        model = build()
        if model is None or None in getattr(model, "elements", []):
            yield "unknown type of block or element"
        else:
            model.to_dict()
    except (SlackObjectFormationError, TypeError, KeyError, AttributeError) as error:
        yield f"slack-sdk: {error}"
