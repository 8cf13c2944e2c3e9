"""Several approvals in lines of plain text, for a shared card, its modals, the console and the terminal."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from itertools import groupby

from sayso.messages import Translator, money
from sayso.policy.totals import EXACT
from sayso_approvals import wording
from sayso_approvals.models import ApprovalStatus
from sayso_approvals.views import ApprovalView

# Starts each line under a call's headline, so that no value can pass for another call.
_UNDER = "│ "


def sums(say: Translator, views: Sequence[ApprovalView], *, is_open: bool = True) -> list[str]:
    """Add up the totals in each currency, and count the calls with none. Once closed, only approved calls."""
    counted = [view for view in views if is_open or view.status is ApprovalStatus.APPROVED]
    by_currency: dict[str, Decimal] = defaultdict(Decimal)
    without_total = 0
    for total in (view.card.total for view in counted):
        # Plain numbers may be hours for one tool and litres for the next.
        if total and total.currency and total.amount is not None:
            by_currency[total.currency] = EXACT.add(by_currency[total.currency], total.amount)
        else:
            without_total += 1
    if not by_currency:
        return []
    amounts = " + ".join(money(say, by_currency[name], name) for name in sorted(by_currency))
    left_out = [say("batch_without_total", count=without_total)] if without_total else []
    return [say("batch_sum" if is_open else "batch_sum_approved", sums=amounts), *left_out]


def headline(number: int, view: ApprovalView) -> str:
    return f"{number}. {view.card.title}" + (f" · {view.card.total.text}" if view.card.total else "")


def brief(say: Translator, number: int, view: ApprovalView) -> str:
    """Describe a call on one line, which may be cut: it is for telling calls apart, not for approving."""
    # A list's label is followed by its first item, and needs no mark between them.
    lines = [headline(number, view), *wording.arguments(say, view).lines]
    return "".join(line + (" " if line.endswith(":") else " · ") for line in lines[:-1]) + lines[-1]


def in_full(say: Translator, number: int, view: ApprovalView, more: Sequence[str] = ()) -> list[str]:
    """Describe a call with everything that a decision on it rests on."""
    lines = [*wording.arguments(say, view).lines, *_grounds(say, view), *more]
    return [headline(number, view), *(_UNDER + line for line in lines)]


def details(say: Translator, views: Mapping[int, ApprovalView]) -> tuple[dict[int, list[str]], list[str]]:
    """Return the lines under each call's headline, and the grounds that all share, to be said once."""
    grounds = {number: _grounds(say, view) for number, view in views.items()}
    shared = [
        line for line in next(iter(grounds.values()), []) if all(line in each for each in grounds.values())
    ]
    own = {
        number: [
            *wording.arguments(say, view).lines,
            *(line for line in grounds[number] if line not in shared),
        ]
        for number, view in views.items()
    }
    return {number: [_UNDER + line for line in lines] for number, lines in own.items()}, shared


def grouped(say: Translator, words_by_number: Mapping[int, str]) -> list[str]:
    """Say each thing once, with the numbers of the calls that it is true of, unless it is true of all."""
    by_words = defaultdict(list)
    for number, words in words_by_number.items():
        by_words[words].append(number)
    if len(by_words) == 1:
        return list(by_words)
    return [say("batch_which", numbers=numbers(each), words=words) for words, each in by_words.items()]


def numbers(ascending: Iterable[int]) -> str:
    """Write numbers as ranges, such as `1-6, 8`."""
    runs = [[n for _, n in run] for _, run in groupby(enumerate(ascending), lambda pair: pair[1] - pair[0])]
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def _grounds(say: Translator, view: ApprovalView) -> list[str]:
    parts = [f"{part.title}: {' · '.join(part.lines)}" for part in wording.grounds(say, view)]
    return [*parts, wording.why(say, view), wording.action(say, view), wording.arguments(say, view).title]
