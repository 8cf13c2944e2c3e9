"""Tools' schemas for the `sayso policy` commands, which start no server and need no credentials."""

from functools import cache
from typing import Self

from sayso.config.builtins import BUILT_INS
from sayso.config.model import Config
from sayso.models.contract import Contract
from sayso_workers.discovery import ask_source
from sayso_workers.sources.pool import SourcePool


class LocalSchemas:
    def __init__(self, config: Config) -> None:
        self._config = _without_credentials(config)
        self._pool = SourcePool()
        self._offers = cache(
            lambda tenant_id, source: ask_source(self._config, self._pool, tenant_id, source)
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.close()

    def find(self, tenant_id: str, tool: str) -> Contract | str:
        """The contract of one of the tenant's tools, or why there is none."""
        tenant = self._config.tenants[tenant_id]
        if tenant.tools[tool].is_built_in:
            return BUILT_INS[tool].contract
        source = tenant.tools[tool].source
        if tenant.sources[source].mcp:
            return "It comes from an MCP server, which this command does not contact."
        return self._offers(tenant_id, source)[tenant.remote_name(tool)]


def not_checked(tool: str, cause: str) -> str:
    return (
        f"The schema of {tool} was not available, so its arguments were not checked against it "
        f"and no defaults were filled in. {cause}"
    )


def _without_credentials(config: Config) -> Config:
    """Describing needs none, but a source whose variables are unset refuses to do anything."""
    blank: dict[str, object] = {"settings": {}, "headers": {}}
    tenants = {
        name: tenant.model_copy(
            update={"sources": {key: each.model_copy(update=blank) for key, each in tenant.sources.items()}}
        )
        for name, tenant in config.tenants.items()
    }
    return config.model_copy(update={"tenants": tenants})
