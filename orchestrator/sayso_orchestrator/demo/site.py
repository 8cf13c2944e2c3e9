"""Sets up the sample site: files that someone can read, run and change, and a few facts in memory."""

import os
import sys
import time
from importlib import resources
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from sayso.db.tables import DAY_MS
from sayso.runtime import Runtime
from sayso_memory.models import Claim, Origin
from sayso_memory.service import write

_INSTRUCTIONS = (
    "You help the maintenance team of a shopping centre. Answer from the ERP, briefly and in the language of "
    "the question, and say what you could not find. Before buying a part, check its stock and whether it has "
    "been ordered already."
)
# Attribute, value, source, record, days since it was observed, and days for which it holds.
_PUMP_19 = (
    ("location", "basement B2, pump room", "asset-register", "asset 19", 40, 365),
    ("model", "Hydra 50, since replaced", "asset-register", "asset 19", 800, 365),
    ("voltage", "380 V", "asset-register", "asset 19", 40, 365),
    ("voltage", "220 V", "site-survey", "survey 7, page 3", 6, 365),
)


def write_site(folder: Path, model: str | None = None) -> Path:
    """Write the site and return its configuration's path. With a model, add an agent for other questions."""
    packaged = resources.files("sayso_orchestrator.demo")
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("flows.py", "phrases.py"):
        (folder / name).write_bytes((packaged / name).read_bytes())

    yaml = YAML()
    yaml.width = 200
    yaml.indent(sequence=4, offset=2)
    config = yaml.load((packaged / "sayso.yaml").read_text(encoding="utf-8"))
    for tenant in config["tenants"].values():
        # The `python` on PATH need not be the one that has Sayso installed.
        tenant["sources"]["erp"]["mcp"]["command"][0] = sys.executable
    if model is not None:
        _add_agent(config, model)
    path = folder / "sayso.yaml"
    yaml.dump(config, path)
    # A process that starts on a fresh file holds its writes for seconds, in case the file is half written.
    os.utime(path, (time.time() - 60,) * 2)
    return path


def _add_agent(config: Any, model: str) -> None:
    # A local model has no list price, and costs nothing by the token.
    price = {"price": {"input": 0, "output": 0}} if model.startswith("ollama:") else {}
    config.insert(1, "models", {"main": {"name": model, **price}})
    site = config["templates"]["site"]
    agent = {
        "model": "main",
        "instructions": _INSTRUCTIONS,
        "tools": list(site["tools"]),
        "budget": {"max_steps": 12, "deadline": "2m", "max_cost": 0.5},
    }
    site["agents"] = {"maintenance": agent}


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
