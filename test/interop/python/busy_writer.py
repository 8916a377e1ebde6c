"""Appends and deletes through Serac's catalog, as a client that tries again when a commit is stale, and then reads.

In:  {"uri", "warehouse", "table", "steps": [{"append": [id]} | {"delete": id}], "read": table}
Out: the rows of `read`
"""

import json
import sys

import pyarrow as pa
from plain_rows import plain_rows
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.exceptions import CommitFailedException, ValidationException

ATTEMPTS = 50


def run(table, step):
    if "delete" in step:
        table.delete(f"id = {step['delete']}")
    else:
        rows = [{"id": id, "writer": "pyiceberg"} for id in step["append"]]
        table.append(pa.Table.from_pylist(rows, table.schema().as_arrow()))


request = json.load(sys.stdin)
catalog = RestCatalog("lake", uri=request["uri"], warehouse=request["warehouse"])
for step in request["steps"]:
    for attempt in range(1, ATTEMPTS + 1):
        try:
            run(catalog.load_table(request["table"]), step)
            break
        except (CommitFailedException, ValidationException):
            if attempt == ATTEMPTS:
                raise
json.dump(plain_rows(catalog.load_table(request["read"]).scan().to_arrow()), sys.stdout)
