import pytest
from botocore.exceptions import ClientError
from conftest import URL, close_to, embed, films, flush, nearest, run_example
from langchain_aws.vectorstores.s3_vectors import AmazonS3Vectors
from langchain_core.embeddings import Embeddings
from langchain_tests.integration_tests import vectorstores as standard

FILMS = films(450)
QUESTION = "something to watch"
FILTERS = [
    (None, lambda film: True),
    ({"genre": "drama"}, lambda film: film["genre"] == "drama"),
    ({"year": {"$gte": 1990, "$lt": 1992}}, lambda film: 1990 <= film["year"] < 1992),
    (
        {"$and": [{"genre": {"$nin": ["drama"]}}, {"award": {"$exists": True}}]},
        lambda film: film["genre"] != "drama" and "award" in film,
    ),
    (
        {"$or": [{"genre": {"$in": ["horror"]}}, {"year": {"$lte": 1955}}]},
        lambda film: film["genre"] == "horror" or film["year"] <= 1955,
    ),
]
# docs/s3-vectors.md lists them. AmazonS3Vectors.get_by_ids raises for an id that GetVectors rightly leaves out.
CLIENTS_OWN_FAILURES = {"test_get_by_ids_missing", "test_get_by_ids_missing_async"}


class HashEmbeddings(Embeddings):
    def embed_documents(self, texts):
        return [embed(text) for text in texts]

    def embed_query(self, text):
        return embed(text)


def open_store(index: str, embedding=HashEmbeddings(), **settings) -> AmazonS3Vectors:
    names = {"vector_bucket_name": "media", "index_name": index}
    return AmazonS3Vectors(**names, embedding=embedding, endpoint_url=URL, **settings)


class TestStandard(standard.VectorStoreIntegrationTests):
    @pytest.fixture
    def vectorstore(self, request, s3vectors, index):
        if request.node.name in CLIENTS_OWN_FAILURES:
            reason = "get_by_ids raises for a missing id"
            not_found = pytest.RaisesExc(ValueError, match="Id '1' not found in vector store")
            request.applymarker(pytest.mark.xfail(strict=True, raises=not_found, reason=reason))
        # The suite wants an empty store, and this one makes its index only on the first write.
        shape = {"dataType": "float32", "dimension": standard.EMBEDDING_SIZE, "distanceMetric": "cosine"}
        s3vectors.create_index(vectorBucketName="media", indexName=index, **shape)
        return open_store(index, self.get_embeddings())


@pytest.fixture(scope="module", params=["cosine", "euclidean"])
def store(request, s3vectors) -> AmazonS3Vectors:
    """It makes its own index. So few rows are flushed that every search is exact."""
    store = open_store(f"films-{request.param}", distance_metric=request.param)
    texts = list(FILMS)
    store.add_texts(texts[:20], [FILMS[text] for text in texts[:20]], ids=texts[:20])
    flush("media", store.index_name)
    store.add_texts(texts[20:], [FILMS[text] for text in texts[20:]], ids=texts[20:])
    return store


@pytest.mark.parametrize("condition, passes", FILTERS)
def test_a_filtered_search_equals_brute_force(store, condition, passes):
    texts, distances = nearest(store.distance_metric, QUESTION, (text for text in FILMS if passes(FILMS[text])), 20)
    hits = store.similarity_search_with_score(QUESTION, k=20, filter=condition)
    assert [(doc.id, doc.page_content, doc.metadata) for doc, _ in hits] == [(t, t, FILMS[t]) for t in texts]
    assert [distance for _, distance in hits] == close_to(distances)


def test_relevance_scores_and_their_threshold(store):
    texts, distances = nearest(store.distance_metric, QUESTION, FILMS, 10)
    scores = 1 - distances / (1 if store.distance_metric == "cosine" else 64)
    assert [score for _, score in store.similarity_search_with_relevance_scores(QUESTION, k=10)] == close_to(scores)
    hits = store.similarity_search_with_relevance_scores(QUESTION, k=10, score_threshold=(scores[3] + scores[4]) / 2)
    assert [doc.id for doc, _ in hits] == texts[:4]
    # docs/s3-vectors.md lists it.
    with pytest.raises(ValueError, match="similarity_score_threshold not allowed"):
        store.as_retriever(search_type="similarity_score_threshold", search_kwargs={"score_threshold": 0.5})


async def test_a_retriever_gets_more_than_a_hundred_hits(store):
    dramas = [text for text in FILMS if FILMS[text]["genre"] == "drama"]
    retriever = store.as_retriever(search_kwargs={"k": 120, "filter": {"genre": "drama"}})
    texts, _ = nearest(store.distance_metric, QUESTION, dramas, 120)
    assert [doc.id for doc in await retriever.ainvoke(QUESTION)] == texts


def test_full_text_and_hybrid_search(index):
    text_search = [{"metadataKey": "_page_content", "language": "en"}]
    store = open_store(index, non_filterable_metadata_keys=["_page_content"], text_search_configurations=text_search)
    texts = ["walking boots", "a wool hat", "boots for the snow, the mud and the rain"]
    store.add_texts(texts)
    (first, high), (second, low) = store.full_text_search_with_score("boot")
    assert [first.page_content, second.page_content] == [texts[0], texts[2]] and high > low > 0
    (best, score), *others = store.hybrid_search_with_score("a wool hat")
    assert best.page_content == "a wool hat" and [0 < other < score for _, other in others] == [True, True]
    assert [doc.page_content for doc in store.as_retriever(search_type="full_text").invoke("hats")] == ["a wool hat"]
    assert store.as_retriever(search_type="hybrid").invoke("a wool hat")[0] == best
    with pytest.raises(ClientError, match="ValidationException.*non-filterable"):
        store.similarity_search("boot", filter={"_page_content": "a wool hat"})


def test_delete_without_ids_removes_the_index(index):
    store = open_store(index)
    store.add_texts(["one"])
    store.delete()
    with pytest.raises(ClientError, match="NotFoundException"):
        store.similarity_search("one")


def test_the_manuals_example(s3vectors):
    documents = run_example("LangChain", embeddings=HashEmbeddings())["documents"]
    assert [doc.page_content for doc in documents] == ["A heist in space"]
