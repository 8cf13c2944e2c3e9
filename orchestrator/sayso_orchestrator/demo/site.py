"""Writes the sample site into a folder, as files that someone can read, run and change."""

import os
import sys
import time
from importlib import resources
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

_INSTRUCTIONS = (
    "You help the maintenance team of a shopping centre. Answer from the ERP, briefly and in the language of "
    "the question, and say what you could not find. Before buying a part, check its stock and whether it has "
    "been ordered already."
)


def write_site(folder: Path, model: str | None = None) -> Path:
    """Return the configuration's path. With a model, an agent takes what no workflow matches."""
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
