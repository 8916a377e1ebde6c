"""Scans Iceberg tables with PyIceberg or DuckDB.

In:  {"reader", "s3Endpoint"?, "scans": [{"location", "where"?, "tag"?}]}
Out: [{"columns": [name], "rows": [[value]]} or {"error": text}], one for each scan
"""

import json
import math
import sys
import traceback
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from urllib.parse import urlparse

ACCESS_KEY = "test"
SECRET_KEY = "testtest"
REGION = "us-east-1"
EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)


def pyiceberg_scanner(endpoint):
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

    def scan(location, where, tag):
        planned = StaticTable.from_metadata(location, properties).scan(row_filter=where)
        return (planned.use_ref(tag) if tag else planned).to_arrow()

    return scan


def duckdb_scanner(endpoint):
    from open_duckdb import open_duckdb

    database = open_duckdb()
    if endpoint:
        url = urlparse(endpoint)
        database.execute(
            f"CREATE SECRET (TYPE s3, KEY_ID '{ACCESS_KEY}', SECRET '{SECRET_KEY}', REGION '{REGION}',"
            f" ENDPOINT '{url.netloc}', URL_STYLE 'path', USE_SSL {url.scheme == 'https'})"
        )

    def scan(location, where, tag):
        source = "iceberg_scan(?)"
        if tag:
            # iceberg_scan takes no ref, so DuckDB looks it up in the metadata file.
            [(metadata,)] = database.execute("SELECT content FROM read_text(?)", [location]).fetchall()
            source = f"iceberg_scan(?, snapshot_from_id = {json.loads(metadata)['refs'][tag]['snapshot-id']})"
        return database.execute(f"SELECT * FROM {source} WHERE {where}", [location]).to_arrow_table()

    return scan


def to_json(value):
    if isinstance(value, (list, tuple)):
        return [to_json(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": json.dumps(value)}
    if isinstance(value, datetime):
        return {"bigint": str((value - EPOCH) // timedelta(microseconds=1))}
    if isinstance(value, date):
        return (value - EPOCH.date()).days
    if isinstance(value, Decimal):
        sign, digits, _ = value.as_tuple()
        return {"bigint": "-" * sign + "".join(map(str, digits))}
    return value


def answer(scan, request):
    try:
        table = scan(request["location"], request.get("where") or "true", request.get("tag"))
    except Exception:
        return {"error": traceback.format_exc()}
    rows = zip(*(column.to_pylist() for column in table.columns))
    return {"columns": table.column_names, "rows": to_json(list(rows))}


def main():
    request = json.load(sys.stdin)
    endpoint = request.get("s3Endpoint")
    for location in (each["location"] for each in request["scans"]):
        if location.startswith("s3") and not endpoint:
            sys.exit(f"{location} needs an s3Endpoint: tests never reach a real cloud")
    scan = {"pyiceberg": pyiceberg_scanner, "duckdb": duckdb_scanner}[request["reader"]](endpoint)
    sys.stdout.write(json.dumps([answer(scan, each) for each in request["scans"]]))


if __name__ == "__main__":
    main()
