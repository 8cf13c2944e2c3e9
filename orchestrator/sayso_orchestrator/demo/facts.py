"""What the sample sites remember: a fact that stands, one that has expired, and two that disagree."""

from sayso.db.tables import DAY_MS
from sayso.runtime import Runtime
from sayso_memory.models import Claim, Origin
from sayso_memory.service import write

# Attribute, value, source, record, days since it was observed, and days for which it holds.
_PUMP_19 = (
    ("location", "basement B2, pump room", "asset-register", "asset 19", 40, 365),
    ("model", "Hydra 50, since replaced", "asset-register", "asset 19", 800, 365),
    ("voltage", "380 V", "asset-register", "asset 19", 40, 365),
    ("voltage", "220 V", "site-survey", "survey 7, page 3", 6, 365),
)


def seed_memory(runtime: Runtime, tenant_id: str) -> None:
    with runtime.ledger.write(tenant_id) as tx:
        now = tx.now()
        claims = [
            Claim(
                subject="equipment:pump-19",
                attribute=attribute,
                value=value,
                system=system,
                record=record,
                observed_at=now - age * DAY_MS,
                valid_until=now + (validity - age) * DAY_MS,
                origin=Origin.PERSON,
                written_by="operator",
            )
            for attribute, value, system, record, age, validity in _PUMP_19
        ]
        write(tx, runtime.config, claims)
