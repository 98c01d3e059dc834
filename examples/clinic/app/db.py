"""The clinic's database. Its routes and its voice tools share one connection."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

_TABLES = """
CREATE TABLE IF NOT EXISTS visits (day TEXT, patient TEXT, UNIQUE (day, patient));
CREATE TABLE IF NOT EXISTS patients (id TEXT PRIMARY KEY, name TEXT, phone TEXT, born TEXT);
INSERT OR IGNORE INTO patients VALUES ('p-1', 'Sam', '+442079460123', '1980-05-17');  -- Made up, to try it.
"""

connection: sqlite3.Connection


@contextmanager
def opened(path: str) -> Iterator[None]:
    global connection
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.executescript(_TABLES)
        yield
