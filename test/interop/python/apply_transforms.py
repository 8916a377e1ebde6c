"""Applies PyIceberg's partition transforms.

In:  [{"transform", "type", "cells": [value]}], with dates as days, timestamps as microseconds and decimals unscaled
Out: [[partition value]], with 64-bit and unscaled values as strings
"""

import decimal
import json
import sys

from pyiceberg.transforms import parse_transform
from pyiceberg.types import DecimalType, LongType, NestedField, TimestamptzType
from pyiceberg.utils.decimal import decimal_to_unscaled, unscaled_to_decimal


def apply(case):
    source = NestedField(1, "v", case["type"]).field_type
    transform = parse_transform(case["transform"])
    cells = case["cells"]
    if isinstance(source, DecimalType):
        cells = [unscaled_to_decimal(cell, source.scale) for cell in cells]
    values = list(map(transform.transform(source), cells))
    result = transform.result_type(source)
    if isinstance(result, DecimalType):
        return [str(decimal_to_unscaled(value)) for value in values]
    return list(map(str, values)) if isinstance(result, (LongType, TimestamptzType)) else values


if __name__ == "__main__":
    # Python rounds decimals to 28 digits unless told otherwise.
    decimal.getcontext().prec = 50
    json.dump([apply(case) for case in json.load(sys.stdin)], sys.stdout)
