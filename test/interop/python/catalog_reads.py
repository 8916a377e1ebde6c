"""Reads tables through the catalog with PyIceberg and DuckDB, which must learn from it where the files are.

In:  {"scans": [{"uri", "warehouse", "table", "where", "decoy": a loopback S3 server that lacks the files}]}
Out: {"pyiceberg": [rows], "duckdb": [rows]}, with rows for each scan
"""

import json
import sys

from open_duckdb import attach_catalog
from plain_rows import plain_rows
from pyiceberg.catalog.rest import RestCatalog


def with_pyiceberg(uri, warehouse, table, where, decoy):
    catalog = RestCatalog("lake", uri=uri, warehouse=warehouse, **{"s3.endpoint": decoy})
    return catalog.load_table(table).scan(row_filter=where).to_arrow()


def with_duckdb(uri, warehouse, table, where, **_):
    return attach_catalog(uri, warehouse).execute(f"SELECT * FROM lake.{table} WHERE {where}").to_arrow_table()


scans = json.load(sys.stdin)["scans"]
readers = {"pyiceberg": with_pyiceberg, "duckdb": with_duckdb}
json.dump({name: [plain_rows(read(**scan)) for scan in scans] for name, read in readers.items()}, sys.stdout)
