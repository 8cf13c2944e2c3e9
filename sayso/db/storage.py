"""Names the storage that the ledger is in, so that a restored copy can be told from the original.

A run remembers the name that it began under. A restart or a migration keeps the name, and a restore or
a failover changes it.
"""

import ctypes
import os
import sys
from pathlib import Path

import sqlalchemy as sa

# A dump restored into the same database keeps all but the table's oid. The name of the current WAL
# file starts with the timeline, and shows a promotion sooner than the control file does.
_ON_POSTGRESQL = sa.literal_column(
    "(SELECT concat_ws(':', system_identifier, left(pg_walfile_name(pg_current_wal_lsn()), 8), "
    "(SELECT oid FROM pg_database WHERE datname = current_database()), CAST(to_regclass('runs') AS oid)) "
    "FROM pg_control_system())",
    sa.Text,
)
NAME = {"postgresql": _ON_POSTGRESQL, "sqlite": sa.func.storage_name()}
"""By dialect. Each SQLite connection is given `of_file` under that name."""
_AT_FDCWD = -100
_STATX_BTIME = 0x800
_STATX_BYTES = 256
_BTIME_SECONDS = slice(80, 88)
_BTIME_NANOSECONDS = slice(88, 92)


def identity(connection: sa.Connection) -> str:
    return str(connection.scalar(sa.select(NAME[connection.dialect.name])))


def of_file(path: Path) -> str:
    # The device's number is left out, as it can change from one boot to the next.
    return f"{path.stat().st_ino}:{_birth_time(path)}"


def _birth_time(path: Path) -> str:
    """Return when the file was created, or "" if the system does not say. Inode numbers are reused."""
    if (statx := getattr(ctypes.pythonapi, "statx", None)) is None:
        return str(getattr(path.stat(), "st_birthtime", ""))
    # On Linux only `statx` gives it, and Python has no call for that.
    status = ctypes.create_string_buffer(_STATX_BYTES)
    failed = statx(_AT_FDCWD, os.fsencode(path), 0, _STATX_BTIME, status)
    if failed or not int.from_bytes(status.raw[:4], sys.byteorder) & _STATX_BTIME:
        return ""
    parts = (status.raw[_BTIME_SECONDS], status.raw[_BTIME_NANOSECONDS])
    return ".".join(str(int.from_bytes(part, sys.byteorder)) for part in parts)
