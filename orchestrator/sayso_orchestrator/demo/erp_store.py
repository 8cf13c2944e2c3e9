"""The sample ERP's SQLite file. It is the company's system, and shares nothing with Sayso's ledger."""

import json
import sqlite3
from contextlib import closing
from importlib import resources
from pathlib import Path
from typing import Any

Row = dict[str, Any]

_SCHEMA = """
CREATE TABLE IF NOT EXISTS parts (
    tenant TEXT, part_id TEXT, name TEXT, stock INTEGER, price REAL, PRIMARY KEY (tenant, part_id));
CREATE TABLE IF NOT EXISTS orders (
    tenant TEXT, order_id TEXT, status TEXT, asset TEXT, title TEXT, priority TEXT, assignee TEXT,
    part_id TEXT, quantity INTEGER, PRIMARY KEY (tenant, order_id));
CREATE TABLE IF NOT EXISTS history (
    tenant TEXT, order_id TEXT, date TEXT, kind TEXT, author TEXT, note TEXT, waiting_for TEXT, part_id TEXT);
CREATE TABLE IF NOT EXISTS purchases (
    purchase_id INTEGER PRIMARY KEY, tenant TEXT, order_id TEXT, part_id TEXT, quantity INTEGER, amount REAL,
    requested_by TEXT, date TEXT);
"""


def read_seed() -> dict[str, Row]:
    """Each tenant's made-up parts, purchases and orders."""
    seed: dict[str, Row] = json.loads((resources.files("sayso_orchestrator.demo") / "seed.json").read_bytes())
    return seed


class Store:
    """One tenant's rows. Table and column names come from this package, never from a caller."""

    def __init__(self, path: Path, tenant_id: str) -> None:
        self._path = path
        self._tenant_id = tenant_id

    def seed_once(self, seed: Row) -> None:
        with closing(self._connect()) as database, database:
            database.executescript(f"BEGIN IMMEDIATE; {_SCHEMA}")  # several workers may start at once
            if database.execute("SELECT 1 FROM orders WHERE tenant = ?", [self._tenant_id]).fetchone():
                return
            for table in ("parts", "purchases"):
                for row in seed[table]:
                    self._insert(database, table, row)
            for order in seed["orders"]:
                self._insert(database, "orders", {key: order[key] for key in order if key != "history"})
                for entry in order["history"]:
                    self._insert(database, "history", {"order_id": order["order_id"], **entry})

    def all(self, table: str, **equal: str) -> list[Row]:
        conditions = "".join(f" AND {column} = ?" for column in equal)
        query = f"SELECT * FROM {table} WHERE tenant = ?{conditions} ORDER BY rowid"  # noqa: S608
        with closing(self._connect()) as database:
            rows = database.execute(query, [self._tenant_id, *equal.values()]).fetchall()
        return [{key: value for key, value in dict(row).items() if key != "tenant"} for row in rows]

    def latest(self, table: str, **equal: str) -> Row | None:
        return rows[-1] if (rows := self.all(table, **equal)) else None

    def add(self, table: str, row: Row) -> int | None:
        with closing(self._connect()) as database, database:
            return self._insert(database, table, row)

    def _insert(self, database: sqlite3.Connection, table: str, row: Row) -> int | None:
        statement = f"INSERT INTO {table} (tenant, {', '.join(row)}) VALUES (?{', ?' * len(row)})"  # noqa: S608
        return database.execute(statement, [self._tenant_id, *row.values()]).lastrowid

    def _connect(self) -> sqlite3.Connection:
        database = sqlite3.connect(self._path, timeout=30)
        database.row_factory = sqlite3.Row
        return database
