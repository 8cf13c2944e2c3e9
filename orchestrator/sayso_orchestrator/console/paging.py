"""Gives each list on a page a cursor of its own in the page's address. `pieces.html` draws the links."""

from sayso.db.paging import Window
from sayso_orchestrator.console.guard import Visit

PAGE_SIZE = 25
CARD_SIZE = 10
"""For a list that shares its page with others."""
CURSOR = "cursor"


def cursor_name(card: str) -> str:
    return f"{card}_{CURSOR}" if card else CURSOR


def window(visit: Visit, card: str = "", size: int | None = None) -> Window:
    """Return the part of a list that the address asks for. `card` is the id of the list's card, if any."""
    cursor = visit.request.query_params.get(cursor_name(card))
    return Window(size or (CARD_SIZE if card else PAGE_SIZE), cursor)
