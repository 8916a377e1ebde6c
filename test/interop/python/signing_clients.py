"""Uses a server that has keys with boto3, PyIceberg and DuckDB, and reports what each saw.

In:  {"url", "apiKey", "key": AWS credentials, "token": AWS credentials with a session token}
Out: {name of a step: its result, or the name of its error}
"""

import io
import json
import sys
import urllib.error
import urllib.request

import boto3
import pyarrow as pa
from botocore.config import Config
from botocore.exceptions import ClientError
from open_duckdb import open_duckdb
from pyiceberg.catalog.rest import RestCatalog

ODD = "Ünï 100% a+b"
given = json.load(sys.stdin)
url, key = given["url"], given["key"]
wrong = {**key, "secretAccessKey": "x" * 40}
seen = {}


def failure_of(step):
    try:
        step()
    except ClientError as error:
        return error.response["Error"]["Code"]
    except Exception as error:
        return type(error).__name__
    return "no error"


def client(service, credentials=key, **config):
    return boto3.client(
        service,
        endpoint_url=url,
        region_name="us-east-1",
        aws_access_key_id=credentials["accessKeyId"],
        aws_secret_access_key=credentials["secretAccessKey"],
        aws_session_token=credentials.get("sessionToken"),
        config=Config(retries={"total_max_attempts": 1}, **config),
    )


def fetched(s3):
    address = s3.generate_presigned_url("get_object", Params={"Bucket": "docs", "Key": ODD})
    try:
        return urllib.request.urlopen(address).read().decode()
    except urllib.error.HTTPError as error:
        return error.read().decode()


def with_boto3():
    s3 = client("s3")
    s3.upload_fileobj(io.BytesIO(b"text"), "docs", ODD, ExtraArgs={"Metadata": {"note": "a  b"}})
    seen["listed"] = [each["Key"] for each in s3.list_objects_v2(Bucket="docs", Prefix=ODD)["Contents"]]
    seen["presigned"] = fetched(client("s3", given["token"], signature_version="s3v4"))
    seen["presignedByDefault"] = fetched(s3)

    vectors, index = client("s3vectors"), {"vectorBucketName": "shop", "indexName": "rows"}
    vectors.create_vector_bucket(vectorBucketName="shop")
    arn = vectors.create_index(**index, dataType="float32", dimension=2, distanceMetric="cosine")["indexArn"]
    vectors.tag_resource(resourceArn=arn, tags={"a b": "1"})
    rows = [{"key": name, "data": {"float32": [1, 2]}, "metadata": {"tenant": name}} for name in ("acme", "beta")]
    vectors.put_vectors(**index, vectors=rows)

    def narrow(request, **_):
        request.headers["x-serac-filter"] = json.dumps({"tenant": "acme"})

    user = client("s3vectors", given["token"])
    user.meta.events.register("before-sign", narrow)
    seen["narrowed"] = [hit["key"] for hit in user.query_vectors(**index, queryVector={"float32": [1, 2]}, topK=5)["vectors"]]

    tables = client("s3tables")
    bucket = tables.create_table_bucket(name="lake")["arn"]
    tables.create_namespace(tableBucketARN=bucket, namespace=["sales"])
    seen["namespace"] = tables.get_namespace(tableBucketARN=bucket, namespace="sales")["namespace"]
    seen["wrongSecret"] = [
        failure_of(client("s3", wrong).list_buckets),
        failure_of(lambda: client("s3vectors", wrong).put_vectors(**index, vectors=rows)),
        failure_of(client("s3tables", wrong).list_table_buckets),
    ]


def signing(credentials):
    return {
        "rest.sigv4-enabled": "true",
        "rest.signing-name": "s3tables",
        "rest.signing-region": "us-east-1",
        "client.region": "us-east-1",
        "client.access-key-id": credentials["accessKeyId"],
        "client.secret-access-key": credentials["secretAccessKey"],
    }


def with_pyiceberg():
    def catalog(**properties):
        return RestCatalog("lake", uri=f"{url}/iceberg", warehouse="lake", **properties)

    def credential(of):
        return {"credential": f"{of['accessKeyId']}:{of['secretAccessKey']}"}

    rows = pa.table({"id": [1]})
    catalog(token=given["apiKey"]).create_table(("sales", "orders"), rows.schema).append(rows)
    catalog(**credential(key)).load_table("sales.orders").append(rows)
    signed = catalog(**signing(key))
    signed.load_table("sales.orders").append(rows)
    signed.create_namespace(("sales", ODD))
    seen["signedNamespaces"] = signed.list_namespaces("sales")
    seen["signedProperties"] = signed.load_namespace_properties(("sales", ODD))
    seen["refusedCatalogs"] = [failure_of(lambda: catalog(**each)) for each in ({}, credential(wrong), signing(wrong))]


def with_duckdb():
    oauth = f"CLIENT_ID '{key['accessKeyId']}', CLIENT_SECRET '{key['secretAccessKey']}', OAUTH2_SERVER_URI '{url}/iceberg/v1/oauth/tokens'"
    database = open_duckdb()
    seen["duckdb"] = []
    for name, settings in (("by_token", f"TOKEN '{given['apiKey']}'"), ("by_oauth", oauth)):
        database.execute(f"ATTACH 'lake' AS {name} (TYPE iceberg, ENDPOINT '{url}/iceberg', {settings})")
        seen["duckdb"].append(database.execute(f"SELECT sum(id)::int FROM {name}.sales.orders").fetchone()[0])


with_boto3()
with_pyiceberg()
with_duckdb()
json.dump(seen, sys.stdout)
