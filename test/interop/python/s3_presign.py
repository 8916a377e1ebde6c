"""Presigns S3 requests with boto3. Reads {endpoint, calls: [{method, params, expiresIn, version}]}; prints the URLs."""

import json
import sys

import boto3
from botocore.config import Config

request = json.load(sys.stdin)


def presign(call):
    config = Config(signature_version=call.get("version"))
    client = boto3.client("s3", endpoint_url=request["endpoint"], region_name="us-east-1", config=config)
    return client.generate_presigned_url(call["method"], Params=call["params"], ExpiresIn=call.get("expiresIn", 3600))


json.dump([presign(call) for call in request["calls"]], sys.stdout)
