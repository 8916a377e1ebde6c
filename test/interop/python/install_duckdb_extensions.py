"""Installs the packaged extensions into the home folder named on stdin, so that `INSTALL` there downloads nothing."""

import json
import sys
import sysconfig
from pathlib import Path

import duckdb

database = duckdb.connect(config={"extension_directory": str(Path(json.load(sys.stdin), ".duckdb", "extensions"))})
for file in Path(sysconfig.get_path("purelib")).glob("duckdb_extension_*/extensions/*/*.duckdb_extension"):
    database.install_extension(str(file))
installed = {name for (name,) in database.sql("SELECT extension_name FROM duckdb_extensions() WHERE installed").fetchall()}
assert {"avro", "httpfs", "iceberg"} <= installed, installed
print("null")
