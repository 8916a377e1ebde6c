"""PyIceberg's and DuckDB's side of the matrix. They know nothing but the catalog's URL.

In:  {"uri", "warehouse", "writes": [{"do", ...}], "scans": [{"table", "where", "tag"?}]}
Out: {"pyiceberg": [rows], "duckdb": [rows]}, with rows for each scan
"""

import json
import sys
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
from open_duckdb import attach_catalog
from plain_rows import plain_rows
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.transforms import BucketTransform, MonthTransform
from pyiceberg.types import DoubleType, LongType, StringType

request = json.load(sys.stdin)
catalog = RestCatalog("lake", uri=request["uri"], warehouse=request["warehouse"])

SCHEMA = pa.schema(
    [
        pa.field("id", pa.int64(), nullable=False),
        ("n", pa.int32()),
        ("name", pa.string()),
        ("price", pa.decimal128(9, 2)),
        ("opened", pa.date32()),
        ("seen", pa.timestamp("us", "UTC")),
        ("ratio", pa.float32()),
        ("digest", pa.binary()),
        ("tags", pa.list_(pa.string())),
        ("place", pa.struct([("city", pa.string()), ("zip", pa.int32())])),
        ("counts", pa.map_(pa.string(), pa.int32())),
        ("doomed", pa.string()),
    ]
)
PARSERS = {
    "price": Decimal,
    "opened": date.fromisoformat,
    "seen": datetime.fromisoformat,
    "digest": bytes.fromhex,
    "counts": lambda pairs: list(map(tuple, pairs)),
}


def parsed(row):
    return {name: PARSERS[name](value) if name in PARSERS and value is not None else value for name, value in row.items()}


def write(step):
    if step["do"] == "create":
        with catalog.create_table_transaction(step["table"], SCHEMA) as creation, creation.update_spec() as spec:
            spec.add_field("id", BucketTransform(2))
        return
    table = catalog.load_table(step["table"])
    if step["do"] == "append":
        table.append(pa.Table.from_pylist(list(map(parsed, step["rows"])), table.schema().as_arrow()))
    elif step["do"] == "delete":
        table.delete(step["where"])
    elif step["do"] == "tag":
        table.manage_snapshots().create_tag(table.current_snapshot().snapshot_id, step["name"]).commit()
    else:
        with table.update_schema() as schema:
            schema.rename_column("name", "title").delete_column("doomed").add_column("note", StringType())
            schema.update_column("n", LongType()).update_column("ratio", DoubleType())
        with table.update_spec() as spec:
            spec.add_field("opened", MonthTransform())


def scan_with_pyiceberg(scan):
    planned = catalog.load_table(scan["table"]).scan(row_filter=scan["where"])
    return (planned.use_ref(scan["tag"]) if "tag" in scan else planned).to_arrow()


def scan_with_duckdb(scan):
    version = ""
    if "tag" in scan:
        # DuckDB takes no ref.
        version = f"AT (VERSION => {catalog.load_table(scan['table']).refs()[scan['tag']].snapshot_id})"
    return database.execute(f"SELECT * FROM lake.{scan['table']} {version} WHERE {scan['where']}").to_arrow_table()


for each in request["writes"]:
    write(each)
database = attach_catalog(request["uri"], request["warehouse"])
readers = {"pyiceberg": scan_with_pyiceberg, "duckdb": scan_with_duckdb}
json.dump({name: [plain_rows(read(scan)) for scan in request["scans"]] for name, read in readers.items()}, sys.stdout)
