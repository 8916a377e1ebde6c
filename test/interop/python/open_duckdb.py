"""DuckDB with the extensions that were installed as packages. It downloads nothing."""

import sysconfig
from pathlib import Path

import duckdb


def open_duckdb():
    database = duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})
    for name in ("httpfs", "avro", "iceberg"):
        folder = Path(sysconfig.get_path("purelib"), f"duckdb_extension_{name}", "extensions", f"v{duckdb.__version__}")
        database.load_extension(str(folder / f"{name}.duckdb_extension"))
    database.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
    # An endpoint that is no URL: a request for which nothing named a better one fails, and never reaches AWS.
    database.execute("SET s3_endpoint = '127.0.0.1:none'; SET s3_url_style = 'path'")
    return database


def attach_catalog(uri, warehouse):
    """The catalog's name is `lake`."""
    database = open_duckdb()
    database.execute(f"ATTACH '{warehouse}' AS lake (TYPE iceberg, ENDPOINT '{uri}', AUTHORIZATION_TYPE 'none')")
    return database
