"""Reads tables through the catalog with PyIceberg and DuckDB, which must learn from it where the files are.

In:  {"scans": [{"uri", "warehouse", "table", "where", "decoy": a loopback S3 server that lacks the files}]}
Out: {"pyiceberg": [rows], "duckdb": [rows]}, with rows for each scan
"""

import json
import sys
import sysconfig
from pathlib import Path
from urllib.parse import urlparse

import duckdb
from plain_rows import plain_rows
from pyiceberg.catalog.rest import RestCatalog


def with_pyiceberg(uri, warehouse, table, where, decoy):
    catalog = RestCatalog("lake", uri=uri, warehouse=warehouse, **{"s3.endpoint": decoy})
    return catalog.load_table(table).scan(row_filter=where).to_arrow()


def with_duckdb(uri, warehouse, table, where, decoy):
    database = duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})
    for name in ("httpfs", "avro", "iceberg"):
        folder = Path(sysconfig.get_path("purelib"), f"duckdb_extension_{name}", "extensions", f"v{duckdb.__version__}")
        database.load_extension(str(folder / f"{name}.duckdb_extension"))
    database.execute("SET enable_progress_bar = false")
    database.execute(f"SET s3_endpoint = '{urlparse(decoy).netloc}'; SET s3_url_style = 'path'")
    database.execute(f"ATTACH '{warehouse}' AS lake (TYPE iceberg, ENDPOINT '{uri}', AUTHORIZATION_TYPE 'none')")
    return database.execute(f"SELECT * FROM lake.{table} WHERE {where}").to_arrow_table()


scans = json.load(sys.stdin)["scans"]
readers = {"pyiceberg": with_pyiceberg, "duckdb": with_duckdb}
json.dump({name: [plain_rows(read(**scan)) for scan in scans] for name, read in readers.items()}, sys.stdout)
