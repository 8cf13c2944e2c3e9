"""`sayso eval record RUN`."""

import io
import re
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.nodes import ScalarNode
from ruamel.yaml.representer import SafeRepresenter

from sayso.config.problems import ConfigError
from sayso.errors import BadInput, NotFound
from sayso.jsondata import JsonObject
from sayso_orchestrator.cli.session import choose_tenant, open_runtime
from sayso_orchestrator.cli.terminal import remark, show
from sayso_orchestrator.evals import recording
from sayso_orchestrator.evals.reading import read_suite

_HEADER = "# `expect` says what the run did. If that was wrong, change it to what should have happened.\n"
_NEEDS_NO_QUOTES = re.compile(r"[A-Za-z][A-Za-z0-9_.-]*")


def record(run_id: str, tenant_id: str | None) -> int:
    with open_runtime() as runtime:
        tenant_id = choose_tenant(runtime, tenant_id)
        try:
            with runtime.ledger.read(tenant_id) as tx:
                family = recording.runs_of_question(tx, run_id)
        except NotFound:
            raise BadInput(f"The tenant {tenant_id} has no run {run_id}.") from None
        asker = runtime.actor(tenant_id, family[0].person)
        with runtime.ledger.read(tenant_id) as tx:
            recorded = recording.record(tx, runtime.config.tenants[tenant_id], family, asker)
    show(text := _HEADER + _as_yaml(recorded.file))
    for caveat in recorded.caveats:
        remark(caveat)
    try:
        read_suite(Path("(recorded)"), runtime.settings.config, text=text)
    except ConfigError as error:
        remark(f"It does not fit today's configuration, and has to be mended before it can run:\n{error}")
        return 1
    return 0


class _Representer(SafeRepresenter):
    def represent_text(self, text: str) -> ScalarNode:
        """Between double quotes, the escapes that `show` writes for unsafe characters mean the same."""
        style = None if _NEEDS_NO_QUOTES.fullmatch(text) else '"'
        node: ScalarNode = self.represent_scalar("tag:yaml.org,2002:str", text, style)
        return node

    def ignore_aliases(self, data: object) -> bool:
        return True


_Representer.add_multi_representer(str, _Representer.represent_text)
_Representer.add_representer(str, _Representer.represent_text)


def _as_yaml(file: JsonObject) -> str:
    yaml, stream = YAML(typ="safe", pure=True), io.StringIO()
    yaml.Representer, yaml.default_flow_style, yaml.width = _Representer, False, 2**31
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(file, stream)
    return stream.getvalue().rstrip("\n")
