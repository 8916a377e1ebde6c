"""Reads an Iceberg table with PyIceberg or DuckDB.

In:  {"reader", "location", "s3Endpoint"?, "where"?}
Out: {"columns": [name], "rows": [[value]]}
"""

import json
import math
import sys
import sysconfig
from pathlib import Path
from urllib.parse import urlparse

ACCESS_KEY = "test"
SECRET_KEY = "testtest"
REGION = "us-east-1"


def read_with_pyiceberg(location, endpoint, where):
    from pyiceberg.table import StaticTable

    properties = {}
    if endpoint:
        properties = {
            "s3.endpoint": endpoint,
            "s3.access-key-id": ACCESS_KEY,
            "s3.secret-access-key": SECRET_KEY,
            "s3.region": REGION,
            "s3.resolve-region": "false",
            "s3.force-virtual-addressing": "false",
        }
    table = StaticTable.from_metadata(location, properties).scan(row_filter=where or "true").to_arrow()
    return table.column_names, zip(*(column.to_pylist() for column in table.columns))


def read_with_duckdb(location, endpoint, where):
    import duckdb

    database = duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})
    packages = Path(sysconfig.get_path("purelib"))
    for name in ("httpfs", "avro", "iceberg"):
        folder = packages / f"duckdb_extension_{name}" / "extensions" / f"v{duckdb.__version__}"
        database.load_extension(str(folder / f"{name}.duckdb_extension"))
    database.execute("SET enable_progress_bar = false")
    if endpoint:
        url = urlparse(endpoint)
        database.execute(
            f"CREATE SECRET (TYPE s3, KEY_ID '{ACCESS_KEY}', SECRET '{SECRET_KEY}', REGION '{REGION}',"
            f" ENDPOINT '{url.netloc}', URL_STYLE 'path', USE_SSL {url.scheme == 'https'})"
        )
    result = database.execute(f"SELECT * FROM iceberg_scan(?) WHERE {where or 'true'}", [location])
    return [column[0] for column in result.description], result.fetchall()


def to_json(value):
    if isinstance(value, (list, tuple)):
        return [to_json(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": json.dumps(value)}
    return value


def main():
    request = json.load(sys.stdin)
    location, endpoint = request["location"], request.get("s3Endpoint")
    if location.startswith("s3") and not endpoint:
        sys.exit(f"{location} needs an s3Endpoint: tests never reach a real cloud")
    read = {"pyiceberg": read_with_pyiceberg, "duckdb": read_with_duckdb}[request["reader"]]
    columns, rows = read(location, endpoint, request.get("where"))
    sys.stdout.write(json.dumps({"columns": columns, "rows": to_json(list(rows))}))


if __name__ == "__main__":
    main()
