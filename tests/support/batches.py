"""What the tests of batches share."""

from tests.fakes.providers import call, calls, say

PRICED = {"order_part": {"label": "Part", "total": {"sum": "amount", "money": "EUR"}}}


def park_many(site, model, count, part="P-{}"):
    """A run whose model proposes `count` purchases in one step, and their approvals in that order."""
    parts = [part.format(number) for number in range(1, count + 1)]
    purchases = [call("order_part", {"order_id": "742", "part_id": each}) for each in parts]
    model.script(calls(*purchases), say("Done."))
    run = site.start()
    return run, sorted(site.pending(count), key=lambda each: parts.index(each["arguments"]["part_id"]))
