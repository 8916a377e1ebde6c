"""Writes Parquet and Arrow files with pyarrow and DuckDB, and uses the bulk routes as their users would."""

import datetime as dt
import io
import json
import os
import random
import struct
import sys
import urllib.error
import urllib.request
import uuid
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

NAN, INF = float("nan"), float("inf")
LONG_TEXT = "longer than the twelve bytes of a view"


def typed_table():
    """Three rows, of which the second is all null. arrow.test.ts spells out the values."""
    half = pa.float16()
    columns = {
        "__proto__": (pa.string(), "\ufeff\u00e9\U0001f600", ""),
        "large": (pa.large_string(), "a", LONG_TEXT),
        "view": (pa.string_view(), "a", LONG_TEXT),
        "flag": (pa.bool_(), True, False),
        "int8": (pa.int8(), -128, 127),
        "uint16": (pa.uint16(), 0, 65535),
        "uint32": (pa.uint32(), 1, 2**32 - 1),
        "int64": (pa.int64(), -(2**63), 2**53 - 1),
        "uint64": (pa.uint64(), 1, 2**64 - 1),
        "half": (half, 1.5, -INF),
        "float": (pa.float32(), 0.1, 3.4028235e38),
        "double": (pa.float64(), NAN, 5e-324),
        "dec32": (pa.decimal32(5, 2), Decimal("-0.05"), Decimal("999.99")),
        "dec128": (pa.decimal128(38, 10), Decimal("-1234567890123456789012345678.0123456789"), Decimal(1)),
        "dec256": (pa.decimal256(50, 0), Decimal(10**49), Decimal(-1)),
        "date32": (pa.date32(), dt.date(1, 1, 1), dt.date(9999, 12, 31)),
        "date64": (pa.date64(), dt.date(1969, 12, 31), dt.date(2024, 2, 29)),
        "seconds": (pa.timestamp("s"), -1, 253402300799),
        "millis": (pa.timestamp("ms", "Asia/Kolkata"), -1, 1709285400250),
        "micros": (pa.timestamp("us", "-08:00"), -62135596800000000, 1709285400000001),
        "nanos": (pa.timestamp("ns", "UTC"), -1, 1709285400000001000),
        "time32": (pa.time32("ms"), 0, 34200250),
        "time64": (pa.time64("ns"), 1, 86399000000000),
        "duration": (pa.duration("ms"), -1500, 100000),
        "uuid": (pa.uuid(), uuid.UUID(int=1).bytes, uuid.UUID(int=2**128 - 1).bytes),
        "floats": (pa.list_(pa.float32()), [0.5, NAN, None], []),
        "halves": (pa.list_(half, 2), [0.5, 2**-24], [-2.0, 65504.0]),
        "grid": (pa.large_list(pa.list_(pa.int64())), [[1], [], None, [2**62, 3]], [[]]),
        "tags": (pa.list_(pa.string()), ["a", "b"], ["c"]),
        "struct": (
            pa.struct([("a.b", pa.float32()), ("__proto__", pa.struct([("waits", pa.list_(pa.duration("s")))]))]),
            {"a.b": 0.1, "__proto__": {"waits": [60]}},
            {},
        ),
        "map": (pa.map_(pa.string(), pa.list_(pa.int32())), [("constructor", [1]), ("b", [])], []),
        "by_number": (pa.map_(pa.int32(), pa.string()), [(7, "x")], [(8, None)]),
        "nothing": (pa.null(), None, None),
    }
    arrays = {name: pa.array([first, None, last], kind) for name, (kind, first, last) in columns.items()}
    arrays["dictionary"] = pa.array(["x", None, "y"]).dictionary_encode()
    return pa.table(arrays)


def write_ipc(path, table, opener=pa.ipc.new_stream, rows=None, **options):
    with opener(path, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, max_chunksize=rows)


def write_typed(_):
    table = typed_table()
    for codec in ["none", "snappy", "zstd", "gzip", "lz4", "brotli"]:
        pq.write_table(table, f"{codec}.parquet", compression=codec)
    pq.write_table(table, "v2.parquet", data_page_version="2.0", use_dictionary=False, store_decimal_as_integer=True)
    pq.write_table(table, "groups.parquet", row_group_size=1, write_page_checksum=True)
    write_ipc("stream.arrow", table, rows=2)
    write_ipc("file.arrow", table, pa.ipc.new_file)
    write_ipc("lz4.arrow", table, pa.ipc.new_file, compression="lz4")
    write_ipc("zstd.arrow", table, pa.ipc.new_file, compression="zstd")
    return None


def write_long(_):
    """Many pages and batches in every encoding. Returns the rows."""
    rand = random.Random(1)
    maybe = lambda value: None if rand.random() < 0.1 else value
    rows = [
        {
            "id": rand.choice([i, rand.getrandbits(64) - 2**63]) if i % 900 > 600 else i,
            "small": maybe(rand.getrandbits(32) - 2**31),
            "score": maybe(rand.random()),
            "flag": maybe(i % 50 > 3),
            "word": maybe(f"word-{rand.randrange(700)}"),
            "text": maybe("ab" * rand.randrange(40)),
            "items": maybe([{"n": rand.randrange(9), "w": ["x"] * rand.randrange(3)} for _ in range(rand.randrange(4))]),
        }
        for i in range(5000)
    ]
    table = pa.Table.from_pylist(rows)
    table = table.set_column(1, "small", table["small"].cast(pa.int32()))
    for codec in ["snappy", "zstd", "gzip", "lz4", "brotli"]:
        pq.write_table(table, f"{codec}.parquet", compression=codec, data_page_size=4096, row_group_size=3000)
    deltas = dict.fromkeys(["id", "small"], "DELTA_BINARY_PACKED")
    deltas |= {"score": "BYTE_STREAM_SPLIT", "word": "DELTA_BYTE_ARRAY", "text": "DELTA_LENGTH_BYTE_ARRAY"}
    pq.write_table(table, "deltas.parquet", use_dictionary=False, column_encoding=deltas, data_page_version="2.0")
    for version in ["V1", "V2"]:
        # See wide-deltas.parquet.
        columns = "*" if version == "V1" else "* replace (small::bigint as small)"
        for codec in ["snappy", "zstd", "lz4", "brotli"]:
            options = f"compression {codec}, parquet_version {version}"
            duckdb.from_arrow(table).query("t", f"copy (select {columns} from t) to 'duckdb-{version}-{codec}.parquet' ({options})")
    for codec in ["lz4", "zstd"]:
        write_ipc(f"{codec}.arrow", table, pa.ipc.new_file, compression=codec)
    write_ipc("duckdb.arrow", duckdb.from_arrow(table).to_arrow_table(), rows=1234)
    return [{name: value for name, value in row.items() if value is not None} for row in rows]


def write_special(_):
    times = pa.array([dt.datetime(1, 1, 1), dt.datetime(9999, 12, 31, 1, 2, 3, 456789)], pa.timestamp("us"))
    spark = {"flavor": "spark", "store_schema": False, "use_compliant_nested_type": False}
    nested = pa.StructArray.from_arrays([pa.ListArray.from_arrays([0, 2, 2], times), ["{", "b"]], ["times", "note"])
    int96 = pa.table({"at": times, "tags": [["a"], []], "nested": nested})
    pq.write_table(int96, "int96.parquet", **spark)
    pq.write_table(int96, "int96-hinted.parquet", use_deprecated_int96_timestamps=True, row_group_size=1)
    pq.write_table(pa.table({"at": pa.array([-1, None], pa.timestamp("ns"))}), "int96-nanos.parquet", **spark)
    duckdb.sql(
        """copy (select '00000000-0000-4000-8000-000000000001'::uuid id, '{"a": 1}'::json doc, 'b'::enum('a', 'b') kind,
           12.5::decimal(4, 1) price, [1, 2]::float[2] vector,
           timestamptz '2024-03-01 09:30:00+01' opened, time '24:00:00' closes, map {'a': 1} counts) to 'duckdb.parquet'"""
    )
    duckdb.sql("copy (select interval '14 months' span) to 'interval.parquet'")
    # DuckDB packs these 32-bit integers' differences in 33 bits.
    wide = "select (hash(i) % 4294967296)::bigint - 2147483648 from range(5000) t(i)"
    duckdb.sql(f"copy (select n::int n from ({wide}) t(n)) to 'wide-deltas.parquet' (parquet_version V2)")
    duckdb.sql("copy (from (values (date '2024-01-01'), (date 'infinity')) t(until)) to 'infinite.parquet'")
    write_ipc("runs.arrow", pa.table({"runs": pa.RunEndEncodedArray.from_arrays([2, 3], ["a", None])}))
    write_ipc("views.arrow", pa.table({"views": pa.ListViewArray.from_arrays([1, 0], [2, 2], [1, 2, 3])}))
    arrow_only = {
        "span": pa.array([(1, -2, 3), None, (0, 0, 0)], pa.month_day_nano_interval()),
        "hundreds": pa.array([Decimal("1200"), None, None], pa.decimal128(3, -2)),
    }
    write_ipc("layouts.arrow", pa.table(arrow_only))
    words = [["a"], ["a", "b"], ["c"]]
    parts = [pa.DictionaryArray.from_arrays(pa.array([len(each) - 1], pa.int8()), each) for each in words]
    write_ipc("deltas.arrow", pa.table({"word": pa.chunked_array(parts)}), emit_dictionary_deltas=True)
    binary = pa.table({"id": [1], "photo": [{"bytes": b"\xff"}]})
    write_ipc("binary.arrow", binary)
    pq.write_table(binary, "binary.parquet", store_schema=False)
    return None


def post(url, body):
    return urllib.request.urlopen(urllib.request.Request(url, body, {"content-type": "application/vnd.apache.arrow.stream"}))


def load(request):
    """urllib sends all of a body before it reads, and asks for the connection to be closed."""
    count, dimension, bad_row = request["rows"], request["dimension"], request.get("badRow")
    floats = pa.py_buffer(struct.pack(f"{dimension}f", *range(1, dimension + 1)) * count)
    table = pa.table(
        {
            "key": [None if i + 1 == bad_row else i for i in range(count)],
            "vector": pa.FixedSizeListArray.from_arrays(pa.Array.from_buffers(pa.float32(), count * dimension, [None, floats]), dimension),
            "at": pa.array(range(count), pa.timestamp("s", "UTC")),
        }
    )
    sink = io.BytesIO()
    write_ipc(sink, table, rows=500)
    try:
        return json.load(post(request["url"], sink.getvalue()))
    except urllib.error.HTTPError as error:
        return {"status": error.code, **json.load(error)}


def export(request):
    table = pa.ipc.open_stream(post(request["url"], b"{}")).read_all()
    table.validate(full=True)
    return {
        "types": {field.name: str(field.type) for field in table.schema},
        "duckdb": duckdb.from_arrow(table).query("t", request["sql"]).fetchall(),
    }


if __name__ == "__main__":
    request = json.load(sys.stdin)
    os.chdir(request.get("folder", "."))
    actions = {"typed": write_typed, "long": write_long, "special": write_special, "load": load, "export": export}
    json.dump(actions[request["action"]](request), sys.stdout)
