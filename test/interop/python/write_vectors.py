"""Writes one matrix into a folder, in the ways that NumPy, h5py and PyArrow save vectors."""

import json
import os
import sys

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

request = json.load(sys.stdin)
os.chdir(request["folder"])
count, dimension = request["count"], request["dimension"]
# Whole numbers below 128 are exact in every type.
rows = (np.arange(count * dimension).reshape(count, dimension) % 127).astype("f4")
signed, few = rows - 60, rows[:20]
queries = few + 1

for name, type_ in {"f2": "<f2", "f4": "<f4", "f8": "<f8", "f2-big": ">f2", "f4-big": ">f4", "f8-big": ">f8"}.items():
    np.save(f"{name}.npy", (signed / 8).astype(type_))
np.save("i1.npy", signed.astype("i1"))
np.save("u1.npy", (rows * 2).astype("u1"))
np.save("fortran.npy", np.asfortranarray(rows.astype(">f8")))
for version in (2, 3):
    with open(f"version{version}.npy", "wb") as file:
        np.lib.format.write_array(file, rows, version=(version, 0))
np.save("queries.npy", queries)
np.savez("one.npz", np.asfortranarray(rows))
np.savez_compressed("split.npz", train=rows, test=queries)

prefix = np.full((count, 1), dimension, "<i4")
np.hstack([prefix.view("f4"), rows]).tofile("rows.fvecs")
np.hstack([prefix.view("u1"), (rows * 2).astype("u1")]).tofile("rows.bvecs")


def hdf5(name, distance, train, **options):
    with h5py.File(name, "w") as file:
        file.attrs["distance"] = distance
        file.create_dataset("train", data=train, **options)
        file["test"] = queries
        file["neighbors"] = np.zeros((20, 100), "i4")


hdf5("angular.hdf5", "angular", rows)
hdf5("chunked.H5", np.bytes_("euclidean"), rows.astype("f8"), compression="gzip", shuffle=True)
hdf5("big.hdf5", "dot", rows.astype(">f4"))
hdf5("half.hdf5", "dot", (signed / 8).astype("f2"))
hdf5("hamming.hdf5", "hamming", few)
hdf5("lzf.hdf5", "angular", rows, compression="lzf")


def lists(matrix, kind=None):
    fixed = pa.FixedSizeListArray.from_arrays(pa.array(matrix.ravel()), dimension)
    return fixed.cast(kind(fixed.type.value_type)) if kind else fixed


others = {"id": range(count), "image": [b"\xff"] * count, "tokens": [[1, 2]] * count}
pq.write_table(pa.table({**others, "embedding": lists(rows)}), "fixed.parquet", row_group_size=700)
pq.write_table(pa.table({"v": lists(rows.astype("f8"), pa.list_)}), "list.parquet", compression="zstd")
pq.write_table(pa.table({"text.v": lists(rows, pa.large_list)}), "large.parquet")
pq.write_table(pa.table({"v": lists((signed / 8).astype("f2"))}), "half.parquet")
pq.write_table(pa.table({"v": lists(signed.astype("i8"))}), "long.parquet")
pq.write_table(pa.table({"v": lists(rows + 1), "v2": lists(rows)}), "two.parquet")

np.save("flat.npy", rows[0])
np.save("long.npy", few.astype("i8"))
np.save("huge.npy", few.astype("f8") * 1e300)
np.save("ragged.npy", np.array([[1.0], [1.0, 2.0]], dtype=object))
np.save("records.npy", np.zeros(20, [("v", "f4", 4)]))
for name, odd in {"ragged": [1.0], "null": None, "hole": [1.0, None]}.items():
    pq.write_table(pa.table({"v": [[1.0, 2.0]] * 20 + [odd]}), f"{name}.parquet")
pq.write_table(pa.table({"id": range(20)}), "ids.parquet")
pq.write_table(pa.table({"v": lists(rows[:0])}), "empty.parquet")
for name in ("f4.npy", "one.npz", "angular.hdf5", "fixed.parquet"):
    with open(name, "rb") as whole, open(f"cut-{name}", "wb") as cut:
        cut.write(whole.read()[:-5000])
print("null")
