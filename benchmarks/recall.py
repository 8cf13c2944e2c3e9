"""How long a recall takes on PostgreSQL, as memory grows: `python -m benchmarks.recall`.

Each size has a database of its own, filled through the product's own writes. The same questions are put
to both in turn, so that a busy machine slows both alike. A recall is timed as the loop makes it: with
its transaction, the search for live facts, and the search for expired ones.
"""

import argparse
import json
import random
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate, islice

from sayso.config.model import Config
from sayso.db import Ledger, schema
from sayso.db.engine import open_engine
from sayso.models import Actor
from sayso.settings import Settings
from sayso_memory.models import Claim, Origin, Reader
from sayso_memory.search.ranking import recall
from sayso_memory.service import write
from tests.support.servers import Postgres

_TARGET_MS, _TARGET_RATIO = 20, 2
_TENANT, _DAY = "plant", 86_400_000
_SOURCES = {"erp": "authoritative", "survey": "authoritative", "notes": "reported"}
_CONFIG = Config.model_validate({"version": 1, "tenants": {_TENANT: {"memory": {"sources": _SOURCES}}}})
_FACTS_EACH = 8
_KINDS = ["pump"] * 4 + ["motor", "valve", "chiller", "compressor", "elevador", "gerador"]
_MAKERS = ["Grundfos", "WEG", "Siemens", "Schneider", "KSB", "Atlas Copco", "Carrier", "Otis"]
_PLACES = ["north hall", "south hall", "roof", "basement", "casa de máquinas", "estação de tratamento"]
_FAULTS = ["leak", "vibration", "noise", "seal", "bearing", "overheating", "corrosion", "vazamento", "ruído"]
_SYLLABLES = [first + second for first in "bcdfglmprtv" for second in "aiou"]
# Notes draw on these as prose does on its words: the nth is used 1/n as often as the first.
_VOCABULARY = _FAULTS + [a + b + c for a in _SYLLABLES[:10] for b in _SYLLABLES for c in _SYLLABLES]
_FREQUENCIES = list(accumulate(1 / rank for rank in range(1, len(_VOCABULARY) + 1)))
_QUESTIONS = {
    "one asset": [
        "What is the voltage of pump EQ-{n}?",
        "Qual é a localização do equipamento eq {n}, e quem é o fabricante?",
        "EQ-{n} has had a {fault} since Monday. When was its last service, and who is the manufacturer?",
        "Compare the voltage of EQ-{n} and EQ-{m}",
    ],
    "a serial number": ["Which equipment has the serial number {serial}?"],
    "common words only": [
        "pump",
        "Which {maker} pumps do we have in the {place}?",
        "Is there a pump with a {fault} or a {other_fault}?",
        "Quais bombas têm vazamento na {place}?",
    ],
    "a pasted note": ["The technician wrote: {prose}. Does any pump have the same {fault}?"],
}


def serial(number: int) -> str:
    return f"SN-{number * 2654435761 % 2**32:08X}"


def prose(chance: random.Random, words: int) -> str:
    return " ".join(chance.choices(_VOCABULARY, cum_weights=_FREQUENCIES, k=words))


def claims(now: int) -> Iterator[Claim]:
    """One in twenty has expired, one in eight is restricted, and one asset in fifty has a dispute."""
    chance = random.Random(1)
    for number in range(1, sys.maxsize):
        kind, maker = chance.choice(_KINDS), chance.choice(_MAKERS)
        said = [
            ("type", kind, "erp"),
            ("model", f"{maker} {kind} {chance.choice('ABCDEFG')}X-{chance.randrange(900)}", "erp"),
            ("serial number", serial(number), "erp"),
            ("voltage", f"{chance.choice([127, 220, 380, 440])} V", "erp"),
            ("localização", f"{chance.choice(_PLACES)}, floor {chance.randrange(9)}", "survey"),
            ("last service", f"2025-{chance.randrange(1, 13):02}-{chance.randrange(1, 29):02}", "erp"),
            ("note", f"{kind} {prose(chance, 8)}", "notes"),
            ("voltage", "690 V", "survey") if number % 50 == 0 else ("manufacturer", maker, "erp"),
        ]
        for attribute, value, system in said:
            yield Claim(
                subject=f"equipment:eq-{number}",
                attribute=attribute,
                value=value,
                system=system,
                origin=Origin.PERSON,
                written_by="benchmark",
                observed_at=now - 30 * _DAY,
                valid_until=now - _DAY if chance.random() < 0.05 else None,
                readers=(("finance",),) if chance.random() < 0.125 else (),
            )


def fill(postgres: Postgres, size: int) -> Ledger:
    ledger = Ledger(open_engine(Settings(database_url=postgres.new_database())))
    schema.migrate(ledger.engine)
    started = time.perf_counter()
    with ledger.write(_TENANT) as tx:
        write(tx, _CONFIG, islice(claims(tx.now()), size))
    print(f"Wrote {size:,} facts in {time.perf_counter() - started:.0f} s", flush=True)
    # Autovacuum would otherwise do this in the middle of the measurements.
    with ledger.engine.connect().execution_options(sayso_begin=None) as connection:
        connection.exec_driver_sql("VACUUM ANALYZE")
    return ledger


def question(template: str, seed: int, size: int) -> str:
    chance = random.Random(seed)
    n, m = (1 + int(chance.random() * (size // _FACTS_EACH)) for _ in range(2))
    fault, other_fault = chance.sample(_FAULTS, 2)
    words = {"maker": chance.choice(_MAKERS), "place": chance.choice(_PLACES), "prose": prose(chance, 30)}
    return template.format(n=n, m=m, serial=serial(n), fault=fault, other_fault=other_fault, **words)


def timed(ledger: Ledger, text: str) -> tuple[float, int]:
    reader = Reader.of(_CONFIG, Actor(_TENANT, "asker", frozenset({"maintenance"})))
    started = time.perf_counter()
    with ledger.write(_TENANT) as tx:
        recalled = recall(tx, reader, text)
    return (time.perf_counter() - started) * 1000, len(recalled.found)


def measure(ledgers: dict[int, Ledger], rounds: int) -> dict[int, float]:
    """The 95th percentile at each size. The first round only warms up."""
    times: dict[tuple[int, str], list[float]] = defaultdict(list)
    answered: dict[tuple[int, str], int] = defaultdict(int)
    templates = [(kind, each) for kind, listed in _QUESTIONS.items() for each in listed]
    for seed, (kind, template) in enumerate(templates * (rounds + 1)):
        for size, ledger in ledgers.items():
            elapsed, found = timed(ledger, question(template, seed, size))
            for key in ((size, kind), (size, "all")) if seed >= len(templates) else ():
                times[key].append(elapsed)
                answered[key] += found > 0
    p95 = {key: statistics.quantiles(each, n=20)[-1] for key, each in times.items()}
    for (size, kind), each in sorted(times.items()):
        figures = f"p50 {statistics.median(each):5.1f} ms  p95 {p95[size, kind]:5.1f} ms"
        print(f"{size:>9,}  {kind:<18} {figures}  found facts for {answered[size, kind]} of {len(each)}")
    return {size: round(p95[size, "all"], 2) for size in ledgers}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--rounds", type=int, default=100, help="Of ten questions each.")
    options = parser.parse_args()
    with Postgres(fsync=True) as postgres:
        ledgers = {size: fill(postgres, size) for size in options.sizes}
        p95 = measure(ledgers, options.rounds)
        for ledger in ledgers.values():
            ledger.engine.dispose()
    ratio = round(p95[max(p95)] / p95[min(p95)], 2)
    met = p95[min(p95)] < _TARGET_MS and ratio <= _TARGET_RATIO
    print(json.dumps({"p95_ms": p95, "ratio": ratio, "met": met}))
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
