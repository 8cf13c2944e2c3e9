import json
import sys
from pathlib import Path

from sayso.config.tools import Tool
from sayso.policy.arguments import finalize
from tests.integration.sources.support import call

MESSY = Path(__file__).with_name("messy.yaml")


def use(source, name, /, *, is_write=False, **arguments):
    """Through the gate's check of arguments, as a real call goes."""
    contract = source.describe([name])[name]
    final = finalize(
        arguments, contract, Tool(source="erp", effect="read"), tenant_id="a", person="ana", defaults=False
    )
    return call(source, name, is_write=is_write, **final)


def spec_of(paths, **more):
    return {"openapi": "3.1.0", "paths": paths, **more}


def tool(name, description="", required=(), annotations=None, **properties):
    schema = {"type": "object", "properties": properties, "required": list(required)}
    return {"name": name, "description": description, "inputSchema": schema, "annotations": annotations}


class Offers:
    """The test's side of `offering.py`."""

    def __init__(self, folder, *tools):
        self._file = folder / "offers.json"
        script = Path(__file__).with_name("offering.py")
        self.source = {"mcp": {"command": [sys.executable, str(script), str(self._file)]}}
        self.change(*tools)

    def change(self, *tools):
        self._file.with_suffix(".new").write_text(json.dumps(tools))
        self._file.with_suffix(".new").replace(self._file)

    def refuse_new_starts(self):
        self._file.with_suffix(".closed").touch()

    def count(self, event):
        log = self._file.with_suffix(".log")
        return log.read_text().count(event) if log.exists() else 0
