"""What the tests of both frameworks share. SERAC_URL is a running `serac serve`."""

import os
import re
import uuid
import zlib
from pathlib import Path
from urllib.request import urlopen

import boto3
import numpy as np
import pytest

URL = os.environ["SERAC_URL"]
MANUAL = Path(__file__).parents[3] / "docs" / "s3-vectors.md"
DIMENSION = 8
GENRES = ["drama", "comedy", "horror"]


def embed(text: str) -> list[float]:
    """All values are positive, so that no framework clips a score."""
    return np.random.default_rng(zlib.crc32(text.encode())).random(DIMENSION).tolist()


def films(count: int) -> dict[str, dict]:
    """Metadata by text."""
    return {
        f"film {n}": {"genre": GENRES[n % 3], "year": 1950 + n % 70, **({"award": "gold"} if n % 5 == 0 else {})}
        for n in range(count)
    }


def nearest(metric: str, question: str, texts, count: int) -> tuple[list[str], np.ndarray]:
    """The nearest texts and their distances, by brute force."""
    texts, query = list(texts), np.array(embed(question))
    rows = np.array([embed(text) for text in texts])
    if metric == "cosine":
        distances = 1 - rows @ query / np.linalg.norm(rows, axis=1) / np.linalg.norm(query)
    else:
        distances = ((rows - query) ** 2).sum(axis=1)
    order = distances.argsort()[:count]
    return [texts[at] for at in order], distances[order]


def close_to(values):
    return pytest.approx(list(values), abs=1e-5)


def flush(bucket: str, index: str) -> None:
    urlopen(f"{URL}/v1/indexes/{bucket}/{index}/flush", b"{}").close()


def run_example(heading: str, **names) -> dict:
    """Runs the manual's Python under a heading, on this server, and returns its variables."""
    code = re.search(rf"### {heading}\n.*?```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    assert "http://127.0.0.1:7420" in code
    exec(code.replace("http://127.0.0.1:7420", URL), names)
    return names


@pytest.fixture(scope="session")
def s3vectors():
    client = boto3.client("s3vectors", endpoint_url=URL)
    # The manual's examples expect it.
    client.create_vector_bucket(vectorBucketName="media")
    return client


@pytest.fixture
def index(s3vectors) -> str:
    """A name that is free in the bucket `media`."""
    return uuid.uuid4().hex
