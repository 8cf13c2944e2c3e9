"""Checks one run's hash chain, apart from the product's own audit."""

from sayso.models import link


def first_break(run, trail):
    """The first position at which the trail is not the one that was written, if any."""
    head = ""
    for seq, event in enumerate(trail, start=1):
        head = link(run.tenant, run.id, head, seq, event.type, event.at, event.data)
        if (event.seq, event.hash) != (seq, head):
            return seq
    return None if head == run.last_hash else len(trail) + 1
