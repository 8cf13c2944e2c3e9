"""The tools of tau-bench's airline, as a Python source. Each gives the result that was recorded for it.

The person asking names the conversation: `PERSON.json` holds the calls of its current turn.
"""

import json
from pathlib import Path
from typing import Any

from sayso import ToolContext, ToolError

Rows = list[dict[str, Any]]


def get_user_details(context: ToolContext, user_id: str) -> str:
    return _recorded("get_user_details", **locals())


def get_reservation_details(context: ToolContext, reservation_id: str) -> str:
    return _recorded("get_reservation_details", **locals())


def list_all_airports(context: ToolContext) -> str:
    return _recorded("list_all_airports", **locals())


def search_direct_flight(context: ToolContext, origin: str, destination: str, date: str) -> str:
    return _recorded("search_direct_flight", **locals())


def search_onestop_flight(context: ToolContext, origin: str, destination: str, date: str) -> str:
    return _recorded("search_onestop_flight", **locals())


def calculate(context: ToolContext, expression: str) -> str:
    return _recorded("calculate", **locals())


def think(context: ToolContext, thought: str) -> str:
    return _recorded("think", **locals())


def transfer_to_human_agents(context: ToolContext, summary: str) -> str:
    return _recorded("transfer_to_human_agents", **locals())


def book_reservation(
    context: ToolContext,
    user_id: str,
    origin: str,
    destination: str,
    flight_type: str,
    cabin: str,
    flights: Rows,
    passengers: Rows,
    payment_methods: Rows,
    total_baggages: int,
    nonfree_baggages: int,
    insurance: str,
) -> str:
    return _recorded("book_reservation", **locals())


def cancel_reservation(context: ToolContext, reservation_id: str) -> str:
    return _recorded("cancel_reservation", **locals())


def send_certificate(context: ToolContext, user_id: str, amount: int) -> str:
    return _recorded("send_certificate", **locals())


def update_reservation_flights(
    context: ToolContext, reservation_id: str, cabin: str, flights: Rows, payment_id: str
) -> str:
    return _recorded("update_reservation_flights", **locals())


def update_reservation_baggages(
    context: ToolContext, reservation_id: str, total_baggages: int, nonfree_baggages: int, payment_id: str
) -> str:
    return _recorded("update_reservation_baggages", **locals())


def update_reservation_passengers(context: ToolContext, reservation_id: str, passengers: Rows) -> str:
    return _recorded("update_reservation_passengers", **locals())


def _recorded(tool, context, **arguments):
    folder = Path(context.settings["folder"])
    log = folder / f"{context.run_id}.jsonl"
    earlier = log.read_text().splitlines() if log.exists() else []
    request = json.dumps([tool, arguments], sort_keys=True)
    with log.open("a") as stream:
        stream.write(f"{request}\n")
    turn = json.loads((folder / f"{context.person}.json").read_text())
    results = [result for *call, result in turn if call == [tool, arguments]]
    result = results[earlier.count(request)]
    if result.startswith("Error"):
        raise ToolError(result)
    return result
