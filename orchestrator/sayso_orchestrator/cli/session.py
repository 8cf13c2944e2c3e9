"""Opens the runtime or the database for a command, and picks the tenant and person that it acts as."""

from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from datetime import timedelta
from pathlib import Path

from sayso.config.model import Config
from sayso.config.values import parse_duration
from sayso.db import Ledger, Transaction, schema
from sayso.db.engine import DatabaseUnavailable, cause, open_engine
from sayso.errors import BadInput, SetupError
from sayso.models import Actor
from sayso.redaction import configure_logging
from sayso.runtime import Runtime
from sayso.settings import Settings, read_settings
from sayso.tracing import spans


def settings_with_logging(default_level: str) -> Settings:
    """Read the settings, and start logging at the level that they name, or else at the default."""
    settings = read_settings()
    configure_logging(settings.log_level or default_level)
    return settings


@contextmanager
def open_runtime(settings: Settings | None = None, log_level: str = "warning") -> Iterator[Runtime]:
    settings = settings or read_settings()
    configure_logging(settings.log_level or log_level)
    with spans.exporting(), database_errors_explained(), closing(Runtime.open(settings)) as runtime:
        yield runtime


@contextmanager
def runtime_for_sign_ins(config: Config) -> Iterator[Runtime | None]:
    """Open the runtime, which holds the tokens, but only if some source needs a sign-in."""
    sources = (source for tenant in config.tenants.values() for source in tenant.sources.values())
    if not (any(source.sign_in for source in sources) and has_database(settings := read_settings())):
        yield None
        return
    with open_runtime(settings) as runtime:
        yield runtime


def has_database(settings: Settings) -> bool:
    """Return whether a database exists. Call it before `reading_ledger`, which would create a SQLite file."""
    return bool(settings.database_url) or (settings.data_dir / "sayso.db").exists()


@contextmanager
def reading_ledger(settings: Settings, tenant_id: str) -> Iterator[Transaction]:
    """Open the database for reading only. Unlike `open_runtime`, this never migrates the schema."""
    engine = open_engine(settings)
    try:
        with database_errors_explained():
            schema.require_current(engine)
            with Ledger(engine).read(tenant_id) as tx:
                yield tx
    finally:
        engine.dispose()


@contextmanager
def database_errors_explained() -> Iterator[None]:
    try:
        yield
    except DatabaseUnavailable as error:
        raise SetupError(f"The database is unavailable: {cause(error)}") from None


@contextmanager
def file_errors_explained(path: Path | str, action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BadInput(f"{path} cannot be {action}: {error.strerror}.") from None


def choose_tenant(runtime: Runtime, tenant_id: str | None) -> str:
    return choose("tenant", tenant_id, runtime.config.tenants)


def choose_actor(runtime: Runtime, tenant_id: str | None, person: str | None) -> Actor:
    """Pick the person to act as. Whoever runs the command has the database, and so may act as anyone."""
    tenant_id = choose_tenant(runtime, tenant_id)
    people = runtime.config.tenants[tenant_id].people
    if (actor := runtime.actor(tenant_id, choose("person", person, people))) is None:
        raise BadInput("That person has just left the configuration.")
    return actor


def choose(kind: str, given: str | None, known: Collection[str]) -> str:
    if given is None and len(known) == 1:
        return next(iter(known))
    if given is None or given not in known:
        fault = f"Say which {kind} with --{kind}." if given is None else f"There is no {kind} {given}."
        raise BadInput(f"{fault} The configuration has: {', '.join(known) or 'none'}.")
    return given


def duration_of(option: str, written: str) -> timedelta:
    """Read an option's value, such as `30d`. Raises `BadInput`, which names the option."""
    try:
        return parse_duration(written)
    except ValueError as error:
        raise BadInput(f"{option}: {error}.") from None
