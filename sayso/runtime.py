"""What every process starts with: settings, the live configuration, the ledger and the keys."""

from dataclasses import dataclass, field

from sayso import redaction
from sayso.config.live import LiveConfig
from sayso.config.model import Config
from sayso.config.values import milliseconds
from sayso.db import Ledger, schema
from sayso.db.engine import open_engine
from sayso.db.run_store import RunStore
from sayso.keys import Keyring
from sayso.models import Actor
from sayso.people import find_actor, listed_actor
from sayso.settings import Settings


@dataclass(eq=False)
class Runtime:
    settings: Settings
    live_config: LiveConfig
    ledger: Ledger
    keys: Keyring
    runs: RunStore = field(init=False)

    def __post_init__(self) -> None:
        self.runs = RunStore(self.ledger, milliseconds(self.settings.lease))

    @classmethod
    def open(cls, settings: Settings) -> "Runtime":
        live_config = LiveConfig(settings.config)
        keys = Keyring(settings.secret())
        engine = open_engine(settings)
        if engine.dialect.name == "sqlite":
            schema.migrate(engine)
        else:
            schema.require_current(engine)
        return cls(settings, live_config, Ledger(engine), keys)

    @property
    def config(self) -> Config:
        """The current configuration. Read it once for each decision: the file may change between reads."""
        config = self.live_config.current()
        redaction.learn(config)
        return config

    def actor(self, tenant_id: str, person: str) -> Actor | None:
        """Return the person, or None if they or the tenant left. In a transaction, use `find_actor`."""
        if (tenant := self.config.tenants.get(tenant_id)) is None:
            return None
        if not tenant.group_roles:
            return listed_actor(tenant_id, tenant, person)
        with self.ledger.read(tenant_id) as tx:
            return find_actor(tx, tenant, person)

    def close(self) -> None:
        self.ledger.engine.dispose()
