"""Points most generated requests at what exists. Left alone, nearly all would end at "no such bucket"."""

import zlib

import schemathesis

REAL = {"bucket": "shop", "vectorBucket": "shop", "index": "notes", "table": "db.items", "key": "a.md", "source": "a.md"}
# These remove or reshape what they name, so each has something of its own.
OWN = {
    "deleteIndex": {"index": "spare"},
    "createIndex": {"index": None},
    "createTable": {"table": None},
    "dropTable": {"table": "db.spare"},
    "renameTable": {"table": "db.moved"},
    "alterTable": {"table": "db.altered"},
    "deleteObject": {"key": "spare.md"},
    "deleteDocument": {"source": "spare.md"},
    "deleteEmbeddingPolicy": {"bucket": "spare"},
    "setEmbeddingPolicy": {"bucket": "spare", "index": "spare-chunks"},
    **{name: {"index": "linked"} for name in ("putLink", "getLink", "syncLink", "deleteLink")},
}


def point(values, names, always):
    if not isinstance(values, dict):
        return
    for name, real in names.items():
        given = values.get(name)
        # Only a string is replaced, so that a value of the wrong type stays wrong. One in eight is kept as it came.
        if real and isinstance(given, str) and (always or zlib.crc32(ascii(given).encode()) % 8):
            values[name] = real


@schemathesis.hook
def before_call(context, case, kwargs):
    operation = case.operation.definition.raw["operationId"]
    if operation == "revokeKey":
        # Schemathesis learns names from replies, and would revoke the key that it runs with.
        case.path_parameters["key"] = "spare"
        return
    names = {**REAL, **OWN.get(operation, {})}
    for values in (case.path_parameters, case.query, case.body):
        point(values, names, always=operation in ("deleteIndex", "dropTable", "renameTable"))


@schemathesis.serializer("application/vnd.apache.arrow.stream")
def as_arrow(context, value):
    data = getattr(value, "data", value)
    return data if isinstance(data, bytes) else ascii(data).encode()
