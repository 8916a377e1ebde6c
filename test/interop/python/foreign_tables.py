"""Writes Parquet files with Arrow and DuckDB and tables with PyIceberg, and reads tables with DuckDB.

In:  {"folder", "scans": [{"location", "recorded", "version", "snapshot"}]}
Out: {"rows": [row] of every file, "tables": {name: [[row] for each snapshot]}, "scans": [[row] or error text]}
"""

import json
import os
import sys
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from open_duckdb import open_duckdb
from plain_rows import plain_rows
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.types import DoubleType, LongType, StringType

ROWS = 200


def column(kind, value_of):
    return pa.array([None if i % 7 == 3 else value_of(i) for i in range(ROWS)], kind)


def typed_table():
    instant = lambda i: datetime(1969, 12, 31) + timedelta(hours=i, milliseconds=i)
    point = pa.struct([("x", pa.int32()), ("tags", pa.list_(pa.string()))])
    return pa.table(
        {
            "flag": column(pa.bool_(), lambda i: i % 3 == 0),
            "int": column(pa.int32(), lambda i: (i * 2654435761) % 2**32 - 2**31),
            "long": column(pa.int64(), lambda i: (i * 11400714819323198485) % 2**64 - 2**63),
            "float": column(pa.float32(), lambda i: i / 3),
            "double": column(pa.float64(), lambda i: float("nan") if i == 1 else -i / 3),
            "d9": column(pa.decimal128(9, 2), lambda i: Decimal(i - 99) / 100),
            "d18": column(pa.decimal128(18, 0), lambda i: Decimal(10**18 - 1 - i)),
            "d38": column(pa.decimal128(38, 1), lambda i: Decimal(f"{i - 10**36}.5")),
            "day": column(pa.date32(), lambda i: date(1969, 12, 1) + timedelta(days=i)),
            "time": column(pa.time64("us"), lambda i: time(i % 24, 0, 0, 1000 * i)),
            "local": column(pa.timestamp("us"), instant),
            "zoned": column(pa.timestamp("us", "UTC"), lambda i: instant(i).replace(tzinfo=timezone.utc)),
            "text": column(pa.string(), lambda i: "é😀" * (i % 5) + str(i % 50)),
            "bytes": column(pa.binary(), lambda i: bytes([i] * (i % 3))),
            "fixed": column(pa.binary(3), lambda i: bytes([255, i, 0])),
            "uuid": column(pa.binary(16), lambda i: UUID(int=i << 120).bytes).cast(pa.uuid()),
            "vector": column(pa.list_(pa.float32()), lambda i: [None if i == j == 5 else j / 7 for j in range(i % 40)]),
            "points": column(pa.list_(point), lambda i: [{"x": i, "tags": ["a", None][: i % 3]}, None][: i % 4]),
            "map": column(pa.map_(pa.string(), pa.int64()), lambda i: [("a", i), ("b", None)][: i % 3]),
        }
    )


def narrowed(table, **kinds):
    return table.cast(pa.schema([field.with_type(kinds.get(field.name, field.type)) for field in table.schema]))


def write_files(folder, table, database):
    small = {"data_page_size": 200, "write_batch_size": 16, "row_group_size": 120}
    encoded = lambda **encodings: {
        "use_dictionary": False,
        "store_decimal_as_integer": True,
        "column_encoding": {name: encoding for encoding, names in encodings.items() for name in names},
    }
    integers = ["int", "long", "d9", "d18", "day", "local"]
    delta = encoded(
        DELTA_BINARY_PACKED=integers, DELTA_BYTE_ARRAY=["text", "fixed"], DELTA_LENGTH_BYTE_ARRAY=["bytes"], RLE=["flag"]
    )
    options = {
        **{codec: {"compression": codec} for codec in ("none", "snappy", "gzip", "zstd", "lz4", "brotli")},
        "plain": {"use_dictionary": False},
        "dictionary-overflow": {"dictionary_pagesize_limit": 100},
        "version-2": {"data_page_version": "2.0", "compression": "zstd"},
        "delta": delta,
        "delta-version-2": {**delta, "data_page_version": "2.0"},
        "byte-stream-split": encoded(BYTE_STREAM_SPLIT=[*integers, "float", "double", "fixed", "vector.list.element"]),
        "int96": {"use_deprecated_int96_timestamps": True},
        "checksums": {"write_page_checksum": True, "compression": "none"},
    }
    for name, each in options.items():
        pq.write_table(table, folder / f"{name}.parquet", **small, **each)
    units = narrowed(table, time=pa.time32("ms"), local=pa.timestamp("ms"), zoned=pa.timestamp("ns", "UTC"))
    pq.write_table(units, folder / "units.parquet")
    database.register("typed", table)
    for version in ("V1", "V2"):
        path = folder / f"duckdb-{version}.parquet"
        database.execute(f"COPY typed TO '{path}' (PARQUET_VERSION {version}, COMPRESSION zstd)")
    return plain_rows(table)


def write_tables(folder, table):
    catalog = SqlCatalog("test", uri="sqlite:///:memory:", warehouse=f"file://{folder}")
    catalog.create_namespace("db")
    found = {}
    for version, codec in (("1", "gzip"), ("2", "zstd")):
        properties = {"format-version": version, "write.avro.compression-codec": codec}
        written = catalog.create_table(f"db.v{version}", table.schema, properties=properties)
        written.append(table[:20])
        with written.update_spec() as spec:
            for name in ("flag", "d9", "time", "zoned", "bytes"):
                spec.add_identity(name)
        written.append(table[20:25])
        with written.update_schema() as schema:
            schema.update_column("int", LongType()).update_column("float", DoubleType())
            schema.rename_column("text", "renamed").delete_column("fixed").add_column(("points", "element", "y"), StringType())
        written.delete("day < '1969-12-03'")
        scans = [written.scan(snapshot_id=each.snapshot_id) for each in written.snapshots()]
        found[f"v{version}"] = [plain_rows(scan.to_arrow()) for scan in scans]
    return found


def scan(database, location, recorded, version, snapshot):
    """DuckDB finds a table that was moved from a URL. A relative location has to be where it says."""
    is_url = "://" in recorded
    if not is_url and not Path(recorded).exists():
        Path(recorded).parent.mkdir(parents=True, exist_ok=True)
        Path(recorded).symlink_to(location)
    query = f"FROM iceberg_scan(?, version = ?, snapshot_from_id = {snapshot}, allow_moved_paths = {is_url})"
    try:
        return plain_rows(database.execute(query, [location, version]).to_arrow_table())
    except duckdb.Error as error:
        return str(error)


def main():
    request = json.load(sys.stdin)
    folder, table, database = Path(request["folder"]), typed_table(), open_duckdb()
    os.chdir(folder)
    reply = {
        "rows": write_files(folder, table, database),
        "tables": write_tables(folder, table),
        "scans": [scan(database, **each) for each in request["scans"]],
    }
    json.dump(reply, sys.stdout)


if __name__ == "__main__":
    main()
