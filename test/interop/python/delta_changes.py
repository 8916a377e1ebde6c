"""Changes a Delta table step by step, and prints the rows that `deltalake` reads after each.

No data file is removed, so a test can replay the log.
"""

import json
import sys

import pyarrow as pa
from deltalake import DeltaTable, write_deltalake


def reviews(ids, text="text", stars=1):
    return pa.table(
        {
            "id": pa.array(ids, pa.int64()),
            "text": [f"{text} {id}" for id in ids],
            "stars": pa.array([stars] * len(ids), pa.int32()),
            "shop": [f"shop {id % 2}" for id in ids],
        }
    )


def merge(folder):
    source = pa.concat_tables([reviews([1, 2], stars=5), reviews([3, 20], text="new")])
    merger = DeltaTable(folder).merge(source, "t.id = s.id", source_alias="s", target_alias="t")
    merger.when_matched_update_all().when_not_matched_insert_all().execute()


def compact(folder):
    DeltaTable(folder).optimize.compact()
    DeltaTable(folder).create_checkpoint()


def main():
    folder = json.load(sys.stdin)["folder"]
    steps = [
        lambda: write_deltalake(folder, reviews(range(6)), partition_by=["shop"]),
        lambda: write_deltalake(folder, reviews(range(6, 10)), mode="append"),
        lambda: merge(folder),
        lambda: compact(folder),
        lambda: DeltaTable(folder).delete("id >= 8"),
    ]
    versions = []
    for step in steps:
        step()
        table = DeltaTable(folder)
        versions.append({"version": table.version(), "rows": table.to_pyarrow_table().to_pylist()})
    json.dump(versions, sys.stdout)


main()
