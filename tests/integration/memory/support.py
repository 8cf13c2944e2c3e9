"""Memory on a running deployment."""

from datetime import UTC, datetime, timedelta

from tests.integration.memory.conftest import SOURCES

MEMORY = {"memory": {"sources": SOURCES}, "people": {"nurse": {"roles": ["health", "ops"]}}}
SUBJECT = "equipment:eq-19"
_START = datetime.now(UTC)


def days(count):
    return (_START + timedelta(days=count)).isoformat()


def body(value, system="erp", age=10, **fields):
    source = {"system": system, "record": "r-1", "observed_at": days(-age)}
    usual = {"subject": SUBJECT, "attribute": "voltage", "source": source, "valid_until": days(20_000)}
    return {"value": value, **usual, **fields}


def add(site, *given, **fields):
    return site.post("/v1/facts", **body(*given, **fields))


def listed(site, person="supervisor", path="/v1/facts", **params):
    return site.get(path, person, **params)["items"]


def disputes(site, person="supervisor", **params):
    return {
        fact["value"]: fact["disputed"] for fact in listed(site, person, **params or {"subject": SUBJECT})
    }


def conflicts(site, person="operator", **params):
    return listed(site, person, "/v1/conflicts", **params)
