"""Evaluates SQL conditions with DuckDB, in UTC.

In:  [{"columns": [{"name", "type"}], "rows": [{"key", "metadata"}], "cases": [{"where", "params"}]}]
Out: for each table and case, the keys of the passing rows in order, or {"error"}
"""

import json
import sys

import duckdb

TYPES = {"string": "VARCHAR", "long": "BIGINT", "timestamp": "TIMESTAMPTZ"}


def sql_type(name):
    if name.startswith("list<"):
        return sql_type(name[len("list<") : -1]) + "[]"
    return TYPES.get(name, name.upper())


def as_text(value):
    """DuckDB's own casts then read every value, with no conversion by Python between."""
    if isinstance(value, list):
        return [as_text(item) for item in value]
    return value if value is None or isinstance(value, str) else json.dumps(value)


def load(database, columns, rows):
    selected = ["unnest(?) AS key"]
    values = [[row["key"] for row in rows]]
    for column in columns:
        name = column["name"].replace('"', '""')
        selected.append(f'unnest(?)::{sql_type(column["type"])} AS "{name}"')
        values.append([as_text(row["metadata"].get(column["name"])) for row in rows])
    database.execute(f"CREATE OR REPLACE TABLE docs AS SELECT {', '.join(selected)}", values)


def passing(database, where, params):
    try:
        return sorted(key for (key,) in database.execute(f"SELECT key FROM docs WHERE {where}", params).fetchall())
    except duckdb.Error as error:
        return {"error": str(error)}


def main():
    database = duckdb.connect(
        config={"autoinstall_known_extensions": False, "autoload_known_extensions": False, "threads": 1}
    )
    database.execute("SET TimeZone = 'UTC'")
    answers = []
    for table in json.load(sys.stdin):
        load(database, table["columns"], table["rows"])
        answers.append([passing(database, case["where"], case["params"]) for case in table["cases"]])
    json.dump(answers, sys.stdout)


main()
