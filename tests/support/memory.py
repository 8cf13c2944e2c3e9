"""Puts facts into a running site's memory, and reads them back, past any role."""

from sayso.config.loading import load_config
from sayso_memory import service
from sayso_memory.models import Claim, Origin, Reader, Rules, readers_of
from sayso_memory.search import ranking

DAY = 86_400_000
MEMORY = {"sources": {"erp": "authoritative", "survey": "authoritative", "notes": "reported"}}


def store(site, value, system, *, subject="equipment:eq-19", attribute="voltage", age=0, acl=(), **more):
    with site.deployment.ledger.write(site.name) as tx:
        claim = Claim(
            subject=subject,
            attribute=attribute,
            value=value,
            system=system,
            observed_at=tx.now() - age,
            readers=readers_of(acl),
            origin=Origin.PERSON,
            written_by="operator",
            **more,
        )
        return service.write_one(tx, _config(site), claim).fact


def live(site, words):
    with site.deployment.ledger.read(site.name) as tx:
        return [
            found.fact
            for found in ranking.search(tx, Reader(Rules.of(_config(site), site.name), None), words)
        ]


def _config(site):
    return load_config(site.deployment.variables["config"])
