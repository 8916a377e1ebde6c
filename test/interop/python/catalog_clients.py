"""Drives the catalog's own operations with one client, and reports what it saw.

In:  {"client": "pyiceberg" | "duckdb", "uri", "warehouse", "outside": a location that is not allowed}
Out: {name of a step: its result, or "<exception>: <message>"}
"""

import json
import sys

from failure_of import failure_of
from open_duckdb import attach_catalog
from plain_rows import plain, plain_rows

ODD = "Ünï 100% a+b"


def with_pyiceberg(uri, warehouse, outside):
    import pyarrow as pa
    from pyiceberg.catalog.rest import RestCatalog
    from pyiceberg.transforms import BucketTransform, IdentityTransform
    from pyiceberg.types import LongType, StringType

    catalog = RestCatalog("lake", uri=uri, warehouse=warehouse, token="any", **{"rest-page-size": "2"})
    schema = pa.schema([("id", pa.int32()), ("note", pa.string())])
    seen = {}

    def rows(*ids):
        return pa.table({"id": ids, "note": [f"n{id}" for id in ids]}, schema=schema)

    def ids_of(name):
        return sorted(row["id"] for row in plain_rows(catalog.load_table(name).scan().to_arrow()))

    catalog.create_namespace("py", {"owner": "ann", "old": "x"})
    catalog.create_namespace(("py", ODD))
    changes = catalog.update_namespace_properties("py", {"old", "absent"}, {"owner": "bo"})
    seen["propertyChanges"] = changes.__dict__
    seen["properties"] = catalog.load_namespace_properties("py")
    seen["children"] = catalog.list_namespaces("py")
    seen["namespaceTwice"] = failure_of(lambda: catalog.create_namespace("py"))

    table = catalog.create_table("py.events", schema, properties={"commit.retry.num-retries": "0"})
    table.append(rows(1, 2))
    stale = catalog.load_table("py.events")
    table.append(rows(3))
    seen["stale"] = failure_of(lambda: stale.append(rows(9)))
    with table.update_schema() as update:
        update.update_column("id", LongType()).add_column("tag", StringType())
    with table.update_spec() as update:
        update.add_field("id", BucketTransform(4))
    with table.update_sort_order() as update:
        update.asc("id", IdentityTransform())
    table.manage_snapshots().create_tag(table.current_snapshot().snapshot_id, "v1").commit()
    table.maintenance.expire_snapshots().by_id(table.snapshots()[0].snapshot_id).commit()
    breaking = table.update_schema(allow_incompatible_changes=True)
    seen["breaking"] = failure_of(lambda: breaking.update_column("note", LongType()).commit())
    table.refresh()
    seen["events"] = {
        "ids": ids_of("py.events"),
        "columns": [f"{field.name} {field.field_type}" for field in table.schema().fields],
        "partitions": [str(field.transform) for field in table.spec().fields],
        "sortOrder": table.sort_order().order_id,
        "refs": sorted(table.refs()),
        "snapshots": len(table.snapshots()),
    }

    with catalog.create_table_transaction("py.staged", schema, properties={"format-version": "1"}) as staged:
        staged.append(rows(4))
        seen["existsWhileStaged"] = catalog.table_exists("py.staged")
    with catalog.load_table("py.staged").transaction() as upgrade:
        seen["stagedVersion"] = upgrade.table_metadata.format_version
        upgrade.upgrade_table_version(2)
    catalog.load_table("py.staged").append(rows(5))
    catalog.rename_table("py.staged", ("py", ODD, ODD))
    seen["renamed"] = ids_of(("py", ODD, ODD))
    seen["oldName"] = failure_of(lambda: catalog.load_table("py.staged"))

    catalog.drop_table("py.events")
    catalog.register_table("py.again", table.metadata_location)
    seen["registered"] = ids_of("py.again")
    seen["outside"] = failure_of(lambda: catalog.create_table("py.outside", schema, location=outside))
    for name in "bcde":
        catalog.create_table(f"py.{name}", schema)
    catalog.purge_table("py.c")
    seen["tables"] = [name for _, name in catalog.list_tables("py")]
    seen["dropFull"] = failure_of(lambda: catalog.drop_namespace("py"))

    index = catalog.load_table("vectors.docs")
    seen["indexKeys"] = sorted(index.scan(selected_fields=("key",)).to_arrow()["key"].to_pylist())
    seen["indexCommit"] = failure_of(lambda: index.transaction().set_properties(a="b").commit_transaction())

    signing = {"rest.sigv4-enabled": "true", "rest.signing-name": "s3tables", "rest.signing-region": "us-east-1"}
    arn = f"arn:aws:s3tables:us-east-1:000000000000:bucket/{warehouse}"
    seen["signed"] = RestCatalog("signed", uri=uri, warehouse=arn, **signing).list_namespaces()
    return seen


def with_duckdb(uri, warehouse, **_):
    connection = attach_catalog(uri, warehouse)

    def run(sql):
        return plain(connection.execute(sql).fetchall())

    seen = {}
    run("CREATE SCHEMA lake.duck")
    run("CREATE TABLE lake.duck.events (id INTEGER NOT NULL, note VARCHAR, tags VARCHAR[])")
    run("INSERT INTO lake.duck.events VALUES (1, 'a', ['x']), (2, 'b', NULL), (3, NULL, [])")
    run("DELETE FROM lake.duck.events WHERE id = 2")
    run("UPDATE lake.duck.events SET note = 'c' WHERE id = 3")
    run("ALTER TABLE lake.duck.events ADD COLUMN score DOUBLE")
    seen["events"] = run("SELECT id, note, score FROM lake.duck.events ORDER BY id")
    run("CREATE TABLE lake.duck.copy AS SELECT id FROM lake.duck.events")
    run("ALTER TABLE lake.duck.copy SET PARTITIONED BY (bucket(2, id))")
    run("ALTER TABLE lake.duck.copy SET PARTITIONED BY (id)")
    run("BEGIN")
    run("INSERT INTO lake.duck.copy VALUES (7)")
    run("INSERT INTO lake.duck.events (id) VALUES (7)")
    run("COMMIT")
    run("ALTER TABLE lake.duck.copy RENAME TO renamed")
    seen["renamed"] = run("SELECT id FROM lake.duck.renamed ORDER BY id")
    run("DROP TABLE lake.duck.events")
    seen["tables"] = run("SELECT name FROM (SHOW ALL TABLES) WHERE schema = 'duck'")
    seen["indexKeys"] = run("SELECT key FROM lake.vectors.docs ORDER BY key")
    seen["indexDrop"] = failure_of(lambda: run("DROP TABLE lake.vectors.docs"))
    return seen


request = json.load(sys.stdin)
client = {"pyiceberg": with_pyiceberg, "duckdb": with_duckdb}[request.pop("client")]
json.dump(client(**request), sys.stdout)
