"""faiss's process. It answers the calls of processes/host.ts, one line of JSON each, and times them in the same way."""

import json
import os
import sys
import time

import faiss
import numpy as np

TOP_K = 10
WARM_UP_SHARE = 0.1
INDEX_FILE = "index.faiss"
WIDEST_SUBVECTOR = 8


def read_vectors(file, placed):
    """Zeros, which change no distance, fill the last subvector. Under the cosine metric vectors get unit length."""
    count, dimension = file["count"], file["dimension"]
    vectors = np.fromfile(file["path"], "<f4", count * dimension).reshape(count, dimension)
    if dimension % WIDEST_SUBVECTOR:
        vectors = np.pad(vectors, ((0, 0), (0, -dimension % WIDEST_SUBVECTOR)))
    if placed["metric"] == "cosine":
        faiss.normalize_L2(vectors)
    return vectors


def start_clock():
    wall, cpu = time.perf_counter(), time.process_time()
    return lambda: {"wallMs": (time.perf_counter() - wall) * 1000, "cpuMs": (time.process_time() - cpu) * 1000}


class Host:
    def build(self, placed):
        rows, options = read_vectors(placed["rows"], placed), placed["options"]
        metric = faiss.METRIC_L2 if options["metric"] == "L2" else faiss.METRIC_INNER_PRODUCT
        read_clock = start_clock()
        index = faiss.index_factory(rows.shape[1], options["factory"], metric)
        if "efConstruction" in options:
            index.hnsw.efConstruction = options["efConstruction"]
        index.train(rows)
        index.add(rows)
        faiss.write_index(index, os.path.join(placed["folder"], INDEX_FILE))
        return read_clock()

    def open(self, placed):
        faiss.omp_set_num_threads(1)
        self.placed = placed
        self.index = faiss.read_index(os.path.join(placed["folder"], INDEX_FILE))

    def run(self, request):
        queries, settings = read_vectors(request["queries"], self.placed), request["settings"]
        if "efSearch" in settings:
            self.index.hnsw.efSearch = settings["efSearch"]
        else:
            faiss.extract_index_ivf(self.index).nprobe = settings["nprobe"]
            self.index.k_factor = settings["k_factor"]

        # search_c is the C++ method itself, without the wrapper that checks and allocates arrays.
        search, now = self.index.search_c, time.perf_counter
        answers, distances = np.empty((len(queries), TOP_K), "int64"), np.empty(TOP_K, "float32")
        distances_pointer = faiss.swig_ptr(distances)
        calls = [(faiss.swig_ptr(query), faiss.swig_ptr(answer)) for query, answer in zip(queries, answers)]
        for query, answer in calls[int(len(calls) * (1 - WARM_UP_SHARE)) :]:
            search(1, query, TOP_K, distances_pointer, answer)

        read_clock = start_clock()
        moments = [now()]
        for query, answer in calls:
            search(1, query, TOP_K, distances_pointer, answer)
            moments.append(now())
        times = read_clock()
        return {**times, "latenciesMs": (np.diff(moments) * 1000).tolist(), "answers": answers.tolist()}


host = Host()
for line in sys.stdin:
    call = json.loads(line)
    print(json.dumps(getattr(host, call["method"])(call["argument"])), flush=True)
