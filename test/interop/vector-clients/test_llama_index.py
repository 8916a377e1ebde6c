import pytest
from botocore.exceptions import ClientError, ParamValidationError
from conftest import DIMENSION, URL, close_to, embed, films, nearest, run_example
from llama_index.core import Document, StorageContext, VectorStoreIndex
from llama_index.core.embeddings import BaseEmbedding
from llama_index.core.vector_stores import MetadataFilter, MetadataFilters
from llama_index.vector_stores.s3 import S3VectorStore

FILMS = films(120)
QUESTION = "something to watch"


def where(*conditions, join="and") -> MetadataFilters:
    filters = [MetadataFilter(key=key, operator=operator, value=value) for key, operator, value in conditions]
    return MetadataFilters(filters=filters, condition=join)


FILTERS = [
    (None, lambda film: True),
    (
        where(("genre", "==", "drama"), ("year", ">", 1990)),
        lambda film: film["genre"] == "drama" and film["year"] > 1990,
    ),
    (
        where(("genre", "nin", ["drama"]), ("year", "!=", 1951)),
        lambda film: film["genre"] != "drama" and film["year"] != 1951,
    ),
    (
        where(("genre", "in", ["horror"]), ("year", "<=", 1955), join="or"),
        lambda film: film["genre"] == "horror" or film["year"] <= 1955,
    ),
    (where(("award", "is_empty", None)), lambda film: "award" not in film),
]


class HashEmbedding(BaseEmbedding):
    def _get_text_embedding(self, text):
        return embed(text)

    def _get_query_embedding(self, query):
        return embed(query)

    async def _aget_query_embedding(self, query):
        return embed(query)


@pytest.fixture(autouse=True)
def endpoint(monkeypatch):
    """The store has no argument for it."""
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3VECTORS", URL)


def build(name: str, catalog: dict[str, dict], metric="cosine") -> VectorStoreIndex:
    store = S3VectorStore.create_index_from_bucket("media", name, DIMENSION, distance_metric=metric)
    documents = [
        Document(id_=text, text=text, metadata=metadata, excluded_embed_metadata_keys=list(metadata))
        for text, metadata in catalog.items()
    ]
    context = StorageContext.from_defaults(vector_store=store)
    return VectorStoreIndex.from_documents(documents, storage_context=context, embed_model=HashEmbedding())


def all_texts(films_index: VectorStoreIndex) -> set[str]:
    return {hit.text for hit in films_index.as_retriever(similarity_top_k=1000).retrieve(QUESTION)}


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_filtered_retrieval_equals_brute_force(index, metric):
    films_index = build(index, FILMS, metric)
    for filters, passes in FILTERS:
        texts, distances = nearest(metric, QUESTION, (text for text in FILMS if passes(FILMS[text])), 10)
        hits = films_index.as_retriever(similarity_top_k=10, filters=filters).retrieve(QUESTION)
        assert [(hit.text, hit.node.ref_doc_id, hit.metadata) for hit in hits] == [(t, t, FILMS[t]) for t in texts]
        assert [hit.score for hit in hits] == close_to(1 - distances if metric == "cosine" else 1 / (1 + distances))


async def test_an_index_is_opened_again_by_its_arn(index, s3vectors):
    build(index, FILMS)
    arn = s3vectors.get_index(vectorBucketName="media", indexName=index)["index"]["indexArn"]
    store = S3VectorStore(index_name_or_arn=arn, bucket_name_or_arn="media")
    retriever = VectorStoreIndex.from_vector_store(store, embed_model=HashEmbedding()).as_retriever(similarity_top_k=5)
    assert [hit.text for hit in await retriever.aretrieve(QUESTION)] == nearest("cosine", QUESTION, FILMS, 5)[0]


def test_insert_get_delete_and_clear(index):
    films_index = build(index, films(3))
    store = films_index.vector_store
    films_index.insert(Document(text="a sequel"))
    films_index.delete_ref_doc("film 1")
    assert all_texts(films_index) == {"film 0", "film 2", "a sequel"}

    (hit,) = films_index.as_retriever(similarity_top_k=1).retrieve("film 2")
    assert [node.text for node in store.get_nodes([hit.node_id, "absent"])] == ["film 2"]
    films_index.delete_nodes([hit.node_id])
    assert all_texts(films_index) == {"film 0", "a sequel"}

    store.clear()
    with pytest.raises(ClientError, match="NotFoundException"):
        all_texts(films_index)


def test_deleting_a_document_past_one_page_needs_a_larger_page(index):
    """The store never sends a page's token. docs/s3-vectors.md lists this failure."""
    catalog = films(510)
    films_index = build(index, catalog)
    with pytest.raises(ParamValidationError, match="Invalid length for parameter keys"):
        films_index.vector_store.delete("film 1")
    films_index.vector_store.delete("film 2", maxResults=10_000)
    assert all_texts(films_index) - {"film 1"} == set(catalog) - {"film 1", "film 2"}


def test_the_manuals_example(s3vectors, monkeypatch):
    monkeypatch.delenv("AWS_ENDPOINT_URL_S3VECTORS")
    hits = run_example("LlamaIndex", embed_model=HashEmbedding(), dimension=DIMENSION)["hits"]
    assert [hit.text for hit in hits] == ["A heist in space"]
