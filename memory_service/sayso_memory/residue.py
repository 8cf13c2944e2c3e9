"""Gets deleted rows out of SQLite's files."""

from contextlib import closing

import sqlalchemy as sa


def purge(engine: sa.Engine) -> bool:
    """Return False if a reader kept the log from being emptied. PostgreSQL's files are its own affair."""
    if engine.dialect.name != "sqlite":
        return True
    with closing(engine.raw_connection()) as connection, closing(connection.cursor()) as cursor:
        # FTS5 deletes by writing the words once more, as tombstones. Only a merge drops both copies.
        cursor.execute("INSERT INTO fact_search (fact_search) VALUES ('optimize')")
        # `secure_delete` clears what is freed, but not the copies left when a page was rearranged.
        cursor.execute("VACUUM")
        cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return not cursor.fetchall()[0][0]
