"""DuckDB's full join of two versions of a Lance table."""

import duckdb
import lance
import people


def open_versions(root, version):
    for name, number in [("old", version - 1), ("new", version)]:
        duckdb.register(name, lance.dataset(root, version=number))


def join():
    differs = " OR ".join(f"o.{name} IS DISTINCT FROM n.{name}" for name in people.SCHEMA.names)
    images = "CASE WHEN o.key IS NOT NULL THEN to_json(o) END, CASE WHEN n.key IS NOT NULL THEN to_json(n) END"
    return duckdb.sql(f"SELECT {images} FROM old o FULL JOIN new n ON o.key = n.key WHERE {differs}").fetchall()
