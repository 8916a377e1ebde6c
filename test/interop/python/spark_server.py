"""One Spark for all tests, since it takes long to start. It prints its port, and ends when its stdin closes.

POST: {"session", "conf": {name: value}, "statements": [sql]}
Out:  {"rows": [row]} of the last statement, or {"error": text}
"""

import json
import os
import sys
import tempfile
import threading
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from plain_rows import plain_rows

JARS = Path(__file__).parents[3] / ".cache" / "jars"
starting = threading.Lock()
scratch = tempfile.TemporaryDirectory(prefix="serac-spark-")


@cache
def root_session():
    from pyspark.sql import SparkSession

    jars = sorted(map(str, JARS.glob("*.jar")))
    if not jars:
        raise RuntimeError(f"{JARS} is empty; run .ci/install-spark")
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    os.environ["PYSPARK_PYTHON"] = sys.executable
    settings = {
        "spark.driver.extraClassPath": os.pathsep.join(jars),
        # The tables are tiny, so time goes to compiling code and not to running it.
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ReservedCodeCacheSize=256m -Duser.timezone=UTC",
        "spark.sql.codegen.wholeStage": "false",
        "spark.sql.adaptive.enabled": "false",
        "spark.sql.shuffle.partitions": "1",
        "spark.driver.memory": "2g",
        "spark.driver.host": "127.0.0.1",
        "spark.local.dir": scratch.name,
        "spark.log.level": "OFF",
        "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.warehouse.dir": f"{scratch.name}/warehouse",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    return SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()


@cache
def session_named(_name):
    return root_session().newSession()


def run(request):
    with starting:
        session = session_named(request["session"])
    for name, value in request["conf"].items():
        session.conf.set(name, value)
    for statement in request["statements"]:
        result = session.sql(statement)
    return plain_rows(result.toArrow()) if result.columns else []


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        try:
            reply = {"rows": run(json.loads(self.rfile.read(int(self.headers["content-length"]))))}
        except Exception as error:
            reply = {"error": str(error)[:3000]}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(server.server_port, flush=True)
sys.stdin.read()
if root_session.cache_info().currsize:
    root_session().stop()
