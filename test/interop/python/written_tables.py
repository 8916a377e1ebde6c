"""Reads tables through Serac's catalog, whole and under filters.

In:  {"reader": "pyiceberg" | "duckdb", "uri", "warehouse", "scans": [{"table", "filters": [sql]}]}
Out: [{"rows": [row], "filtered": {sql: {"ids": [id], "files"?: how many were planned} or {"error": text}}}]
"""

import json
import re
import sys
from functools import cache

from plain_rows import plain_rows


def open_pyiceberg(uri, warehouse):
    from pyiceberg.catalog.rest import RestCatalog
    from pyiceberg.expressions import EqualTo, GreaterThanOrEqual

    load = cache(RestCatalog("lake", uri=uri, warehouse=warehouse).load_table)

    def expression(where):
        # Its parser has no literal for bytes.
        match = re.fullmatch(r"(\w+) (>?=) X'(\w*)'", where)
        return {"=": EqualTo, ">=": GreaterThanOrEqual}[match[2]](match[1], bytes.fromhex(match[3])) if match else where

    def filtered(table, where):
        scan = load(table).scan(row_filter=expression(where), selected_fields=("id",))
        return {"ids": sorted(scan.to_arrow()["id"].to_pylist()), "files": len(list(scan.plan_files()))}

    return lambda table: load(table).scan().to_arrow(), filtered


def open_duckdb(uri, warehouse):
    from open_duckdb import attach_catalog

    database = attach_catalog(uri, warehouse)

    def filtered(table, where):
        rows = database.execute(f"SELECT id FROM lake.{table} WHERE {where} ORDER BY id").fetchall()
        return {"ids": [id for (id,) in rows]}

    return lambda table: database.execute(f"SELECT * FROM lake.{table}").to_arrow_table(), filtered


def attempt(table, where):
    try:
        return filtered(table, where)
    except Exception as error:
        return {"error": f"{type(error).__name__}: {error}"[:300]}


request = json.load(sys.stdin)
open_reader = {"pyiceberg": open_pyiceberg, "duckdb": open_duckdb}[request["reader"]]
whole, filtered = open_reader(request["uri"], request["warehouse"])
answers = [
    {
        "rows": plain_rows(whole(scan["table"])),
        "filtered": {where: attempt(scan["table"], where) for where in scan["filters"]},
    }
    for scan in request["scans"]
]
json.dump(answers, sys.stdout)
