"""Makes S3 Vectors calls with boto3.

Input: {"endpoint", "calls": [{"method", "input", "paginate"?}]}. Output: one result for each call.
"""

import datetime
import json
import sys

import boto3
from botocore.config import Config
from botocore.exceptions import ClientError


def revive(value):
    """Builds what the test cannot, or should not, spell out in JSON."""
    if "$float" in value:
        return float(value["$float"])
    if "$characters" in value:
        return "x" * value["$characters"]
    return value


def call(client, method, arguments, paginate):
    try:
        if paginate:
            return {"output": client.get_paginator(method).paginate(**arguments).build_full_result()}
        output = getattr(client, method)(**arguments)
    except ClientError as error:
        response = error.response
        return {
            "error": type(error).__name__,
            "status": response["ResponseMetadata"]["HTTPStatusCode"],
            "message": response["Error"]["Message"],
            "fieldList": response.get("fieldList"),
        }
    headers = output.pop("ResponseMetadata")["HTTPHeaders"]
    return {"output": output, "warning": headers.get("x-serac-warning")}


def main():
    request = json.load(sys.stdin, object_hook=revive)
    client = boto3.client(
        "s3vectors",
        endpoint_url=request["endpoint"],
        region_name="us-east-1",
        aws_access_key_id="test",
        aws_secret_access_key="testtest",
        config=Config(retries={"total_max_attempts": 1}, proxies={}),
    )
    results = [call(client, each["method"], each["input"], each.get("paginate")) for each in request["calls"]]
    methods = sorted(client.meta.method_to_api_mapping)
    json.dump({"results": results, "methods": methods}, sys.stdout, default=datetime.datetime.timestamp)


main()
