"""Uses the catalog of a server with keys, with nothing but a token for the catalog.

In:  {"client": "pyiceberg" | "duckdb", "uri", "warehouse", "writer", "reader", "ofIndex": three tokens}
Out: {name of a step: its result, or "<exception>: <message>"}
"""

import json
import sys

from failure_of import failure_of
from open_duckdb import open_duckdb


def with_pyiceberg(uri, warehouse, writer, reader, ofIndex):
    import pyarrow as pa
    from pyiceberg.catalog.rest import RestCatalog

    def load(token, name):
        return RestCatalog("lake", uri=uri, warehouse=warehouse, token=token).load_table(name)

    def column(token, name, field):
        return sorted(load(token, name).scan().to_arrow()[field].to_pylist())

    rows = pa.table({"word": ["py"]})
    catalog = RestCatalog("lake", uri=uri, warehouse=warehouse, token=writer)
    with catalog.create_table_transaction("db.py", rows.schema) as staged:
        staged.append(rows)
    load(writer, "db.py").append(rows)
    return {
        "words": column(reader, "db.py", "word"),
        "indexKeys": column(ofIndex, "vectors.notes", "key"),
        "readerWrites": failure_of(lambda: load(reader, "db.py").append(rows)),
        "indexKeyReadsTable": failure_of(lambda: load(ofIndex, "db.py")),
    }


def with_duckdb(uri, warehouse, writer, reader, ofIndex):
    def run(token, *statements):
        database = open_duckdb()
        database.execute(f"ATTACH '{warehouse}' AS lake (TYPE iceberg, ENDPOINT '{uri}', TOKEN '{token}')")
        return [[row[0] for row in database.execute(sql).fetchall()] for sql in statements][-1]

    # Two tables in one statement, each with credentials of its own.
    run(writer, "CREATE TABLE lake.db.duck AS SELECT 'duck' AS word", "INSERT INTO lake.db.duck SELECT word FROM lake.db.t")
    return {
        "words": run(reader, "SELECT word FROM lake.db.duck ORDER BY word"),
        "indexKeys": run(ofIndex, "SELECT key FROM lake.vectors.notes"),
        "readerWrites": failure_of(lambda: run(reader, "INSERT INTO lake.db.duck VALUES ('no')")),
        "indexKeyReadsTable": failure_of(lambda: run(ofIndex, "SELECT * FROM lake.db.duck")),
    }


request = json.load(sys.stdin)
client = {"pyiceberg": with_pyiceberg, "duckdb": with_duckdb}[request.pop("client")]
json.dump(client(**request), sys.stdout)
