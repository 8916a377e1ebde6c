"""Writes Delta tables into a folder, and prints the rows that `deltalake` reads from each version of each.

What the package cannot write (deletion vectors, multi-part and v2 checkpoints, renames, widening) is built here from
the protocol. The package still reads it, so the expected rows never come from this script.
"""

import json
import os
import struct
import sys
import uuid
import zlib
from datetime import date, datetime, timezone
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from deltalake import DeltaTable, QueryBuilder, write_deltalake
from plain_rows import plain_rows
from pyroaring import BitMap64

Z85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
REGIONS = ["north west", "50%/é+=?#", None]


def z85(data):
    data += b"\0" * (-len(data) % 4)
    words = struct.unpack(f">{len(data) // 4}I", data)
    return "".join(Z85[word // 85**power % 85] for word in words for power in range(4, -1, -1))


def log_file(folder, version, suffix="json"):
    return folder / "_delta_log" / f"{version:020}.{suffix}"


def actions_of(folder, version, kind):
    lines = log_file(folder, version).read_text().splitlines()
    return [action[kind] for action in map(json.loads, lines) if kind in action]


def write_lines(path, actions):
    path.write_text("".join(json.dumps(action) + "\n" for action in actions))


def protocol(*features):
    listed = list(features)
    return {"minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": listed, "writerFeatures": listed}


def notes(ids, word="note"):
    return pa.table(
        {
            "id": pa.array(ids, pa.int64()),
            "region": pa.array([REGIONS[n % 3] for n in ids], pa.string()),
            "text": [f"{word} number {n}" for n in ids],
            "embedding": pa.array([[n + 1.0, 0.5, -n % 7] for n in ids], pa.list_(pa.float32())),
        }
    )


def history(folder):
    write_deltalake(folder, notes(range(12)), partition_by=["region"])
    write_deltalake(folder, notes(range(12, 20)), mode="append")
    DeltaTable(folder).delete("id % 4 = 0")
    DeltaTable(folder).create_checkpoint()
    merge = DeltaTable(folder).merge(notes([1, 2, 30], "merged"), "s.id = t.id", source_alias="s", target_alias="t")
    merge.when_matched_update_all().when_not_matched_insert_all().execute()
    wider = notes([40, 41]).append_column("stars", pa.array([5, None], pa.int32()))
    write_deltalake(folder, wider, mode="append", schema_mode="merge")
    DeltaTable(folder).optimize.compact()
    DeltaTable(folder).create_checkpoint()
    DeltaTable(folder).restore(3)


def types(folder):
    point = pa.struct([("x", pa.int32()), ("a.b", pa.string())])
    moment = datetime(2024, 2, 29, 23, 59, 59, 999999)
    columns = {
        "id": ([1, 2, 3], pa.int64()),
        "tiny": ([-128, 127, None], pa.int8()),
        "small": ([-32768, 7, None], pa.int16()),
        "big": ([2**63 - 1, -(2**53) - 1, None], pa.int64()),
        "single": ([0.1, float("nan"), None], pa.float32()),
        "double": ([-1.5e300, float("inf"), None], pa.float64()),
        "price": ([Decimal("12345678901234567.891"), Decimal("-0.001"), None], pa.decimal128(20, 3)),
        "flag": ([True, False, None], pa.bool_()),
        "__proto__": (["é" * 80, "", None], pa.string()),
        "bytes": ([b"\x00\xff", b"", None], pa.binary()),
        "day": ([date(1969, 12, 31), date(9999, 12, 31), None], pa.date32()),
        "at": ([moment.replace(tzinfo=timezone.utc), datetime(1960, 1, 1, tzinfo=timezone.utc), None], pa.timestamp("us", "UTC")),
        "local": ([moment, datetime(1, 1, 2), None], pa.timestamp("us")),
        "point": ([{"x": 1, "a.b": "c"}, {"x": None, "a.b": None}, None], point),
        "points": ([[{"x": 1, "a.b": "c"}, None], [], None], pa.list_(point)),
        "scores": ([[("a", [1, None]), ("b", None)], [], None], pa.map_(pa.string(), pa.list_(pa.int64()))),
    }
    table = pa.table({name: pa.array(values, kind) for name, (values, kind) in columns.items()})
    for row in range(3):
        write_deltalake(folder, table.slice(row, 1), mode="append")
    return table


def partitions(folder):
    table = types(folder.with_name("types")).drop_columns(["__proto__", "bytes", "point", "points", "scores", "double"])
    table = table.set_column(table.column_names.index("price"), "price", pa.array([Decimal("12.50"), Decimal("0.01"), None]))
    write_deltalake(folder, table, partition_by=table.column_names[1:])
    DeltaTable(folder).create_checkpoint()


def mapped(folder, mode):
    table = notes(range(6)).append_column("who is", pa.array([{"first name": f"n{n}", "age": n} for n in range(6)]))
    write_deltalake(folder, table, partition_by=["region"], configuration={"delta.columnMapping.mode": mode})
    [metadata] = actions_of(folder, 0, "metaData")
    schema = json.loads(metadata["schemaString"])
    fields = {field["name"]: field for field in schema["fields"]}
    # Two columns swap names, a nested one is renamed, and a dropped one comes back as a new column.
    fields["text"]["name"], fields["region"]["name"] = "region", "text"
    fields["who is"]["type"]["fields"][0]["name"] = "name"
    fields["embedding"]["metadata"] = {"delta.columnMapping.id": 99, "delta.columnMapping.physicalName": "col-new"}
    metadata["configuration"]["delta.columnMapping.maxColumnId"] = "99"
    write_lines(log_file(folder, 1), [{"metaData": {**metadata, "schemaString": json.dumps(schema), "partitionColumns": ["text"]}}])


def widened(folder):
    changes = {
        "id": (pa.array([1, -2], pa.int32()), "long"),
        "a": (pa.array([3, None], pa.int16()), "double"),
        "b": (pa.array([0.1, 2.5], pa.float32()), "double"),
        "c": (pa.array([Decimal("1.25"), Decimal("-3.50")], pa.decimal128(5, 2)), "decimal(22,4)"),
        "d": (pa.array([7, -8], pa.int32()), "decimal(12,2)"),
        "e": (pa.array([date(2020, 1, 2), None]), "timestamp_ntz"),
    }
    write_deltalake(folder, pa.table({name: values for name, (values, _) in changes.items()}))
    [metadata] = actions_of(folder, 0, "metaData")
    schema = json.loads(metadata["schemaString"])
    for field in schema["fields"]:
        wider = changes[field["name"]][1]
        field["metadata"]["delta.typeChanges"] = [{"fromType": field["type"], "toType": wider}]
        field["type"] = wider
    write_lines(
        log_file(folder, 1),
        [{"protocol": protocol("timestampNtz")}, {"metaData": {**metadata, "schemaString": json.dumps(schema)}}],
    )


def deletion_vectors(folder):
    write_deltalake(folder, notes(range(100)), configuration={"delta.enableDeletionVectors": "true"})
    [add] = actions_of(folder, 0, "add")

    def bitmap(rows):
        positions = BitMap64(rows)
        positions.run_optimize()
        return struct.pack("<I", 1681511377) + positions.serialize()

    def framed(data):
        return struct.pack(">I", len(data)) + data + struct.pack(">I", zlib.crc32(data))

    few, many, most = [0, 7, 99], [0, 7, *range(20, 60), 99], [n for n in range(100) if n not in (1, 98)]
    name = uuid.uuid4()
    stored = folder / "ab" / f"deletion_vector_{name}.bin"
    stored.parent.mkdir()
    stored.write_bytes(b"\x01" + framed(bitmap(many)) + framed(bitmap(most)))
    places = [
        (few, {"storageType": "i", "pathOrInlineDv": z85(bitmap(few))}),
        (many, {"storageType": "u", "pathOrInlineDv": "ab" + z85(name.bytes), "offset": 1}),
        (most, {"storageType": "p", "pathOrInlineDv": stored.as_uri(), "offset": 1 + len(framed(bitmap(many)))}),
    ]
    for version, (rows, place) in enumerate(places, 1):
        remove = {"path": add["path"], "dataChange": True, "deletionTimestamp": 1, "deletionVector": add.get("deletionVector")}
        add = {**add, "deletionVector": {**place, "sizeInBytes": len(bitmap(rows)), "cardinality": len(rows)}}
        write_lines(log_file(folder, version), [{"add": add}, {"remove": remove}])
        if version == 2:
            DeltaTable(folder).create_checkpoint()


def checkpointed(folder, kind):
    """Version 2 has a checkpoint of the kind, version 3 follows it, and the commits before it are cleaned up."""
    write_deltalake(folder, notes(range(6)), partition_by=["region"])
    write_deltalake(folder, notes(range(6, 9)), mode="append")
    DeltaTable(folder).delete("id = 4")
    DeltaTable(folder).create_checkpoint()
    write_deltalake(folder, notes([50]), mode="append")
    classic = log_file(folder, 2, "checkpoint.parquet")
    rows = pq.read_table(classic)
    if kind != "classic":
        classic.unlink()
        classic.with_name("_last_checkpoint").unlink()
    if kind == "parts":
        for part, some in enumerate([rows.slice(0, 3), rows.slice(3)], 1):
            pq.write_table(some, log_file(folder, 2, f"checkpoint.{part:010}.{2:010}.parquet"))
        pq.write_table(rows.slice(0, 1), log_file(folder, 3, f"checkpoint.{1:010}.{2:010}.parquet"))
    elif kind != "classic":
        v2_checkpoint(folder, rows, kind)
    for version in range(2):
        log_file(folder, version).unlink()


def v2_checkpoint(folder, rows, suffix):
    adds = rows.filter(pc.is_valid(rows["add"])).select(["add", "remove"])
    (folder / "_delta_log/_sidecars").mkdir()
    actions = [{"checkpointMetadata": {"version": 2}}, {"protocol": protocol("v2Checkpoint")}]
    actions.append({"metaData": actions_of(folder, 0, "metaData")[0]})
    for some in [adds.slice(0, 2), adds.slice(2)]:
        path = folder / f"_delta_log/_sidecars/{uuid.uuid4()}.parquet"
        pq.write_table(some, path)
        actions.append({"sidecar": {"path": path.name, "sizeInBytes": path.stat().st_size, "modificationTime": 1}})
    path = log_file(folder, 2, f"checkpoint.{uuid.uuid4()}.{suffix}")
    if suffix == "json":
        return write_lines(path, actions)
    sidecar = pa.struct([("path", pa.string()), ("sizeInBytes", pa.int64()), ("modificationTime", pa.int64())])
    own = [("sidecar", sidecar), ("checkpointMetadata", pa.struct([("version", pa.int64())]))]
    schema = pa.schema([rows.schema.field("protocol"), rows.schema.field("metaData"), *own])
    pq.write_table(pa.Table.from_pylist(actions, schema), path)


def flawed(folder):
    vectors = [[1.0], [1.0, 2.0, 3.0], None, [0.0, 0.0, 0.0], [3.0, 2.0, 1.0], [1.0, float("nan"), 1.0], [1.0, None, 2.0], [], [0.0, 0.0, 1.0]]
    table = notes(range(len(vectors))).drop_columns("embedding")
    table = table.append_column("clip", pa.array(vectors, pa.list_(pa.float32())))
    write_deltalake(folder, table.append_column("shop", pa.array([{"city": f"c{n}"} for n in range(len(vectors))])))


def rows_by_version(folder):
    versions = sorted(int(path.stem) for path in (folder / "_delta_log").glob("?" * 20 + ".json"))
    query = lambda version: QueryBuilder().register("t", DeltaTable(folder, version)).execute("select * from t")
    return {version: plain_rows(pa.table(query(version).read_all())) for version in versions}


root = Path(json.load(sys.stdin)["folder"])
history(root / "history")
partitions(root / "partitions")
widened(root / "widened")
deletion_vectors(root / "deletion-vectors")
flawed(root / "flawed")
for mode in ["name", "id"]:
    mapped(root / f"mapped-by-{mode}", mode)
for kind in ["classic", "parts", "json", "parquet"]:
    checkpointed(root / f"checkpoint-{kind}", kind)
rows = {folder.name: rows_by_version(folder) for folder in sorted(root.iterdir())}
# The package casts old files to the wider types, but refuses a table that names the feature.
write_lines(log_file(root / "widened", 2), [{"protocol": protocol("timestampNtz", "typeWidening")}])
rows["widened"][2] = rows["widened"][1]
json.dump(rows, sys.stdout)
sys.stdout.flush()
# The package's threads can abort an interpreter that is shutting down.
os._exit(0)
