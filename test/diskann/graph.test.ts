import { describe, expect, it } from "vitest";
import { seededRandom } from "../../src/base/random.js";
import { BeamSearch } from "../../src/diskann/beam-search.js";
import { buildGraph, byteScaleOf, roundRows } from "../../src/diskann/build-graph.js";
import { isSoundNode, MAX_DEGREE, NO_NODE, NODE_BYTES } from "../../src/diskann/graph-format.js";
import { CodeSearch } from "../../src/pq/code-search.js";
import { trainCodes } from "../pq/train-in-memory.js";
import { dirtyScratch, matrixOf } from "../kernels/test-matrix.js";
import { SHAPES } from "../query/datasets.js";

function graphOf(input: Float32Array[]) {
  const scratch = dirtyScratch();
  const { arena } = scratch;
  const vectors = matrixOf(scratch, input);
  const random = seededRandom(1);
  const { codes } = trainCodes(vectors, "euclidean", random, scratch);
  const rounded = scratch.take(input.length * codes.width);
  roundRows(codes, vectors, Uint32Array.from(input.keys()), byteScaleOf(codes, vectors), rounded);
  const nodes = buildGraph(codes, rounded, random, scratch);
  const nodeOf = (row: number) => nodes + row * NODE_BYTES;
  const walkTo = (query: Float32Array, poolSize: number, maxHops = Infinity) => {
    const search = new CodeSearch(scratch, codes, scratch.copyOf(query), 0, poolSize);
    const walk = new BeamSearch(scratch, search, maxHops);
    for (; walk.wanted > 0; walk.step()) {
      for (let slot = 0; slot < walk.wanted; slot++) {
        arena.u8.set(arena.bytes(nodeOf(walk.wantedRow(slot)), NODE_BYTES), walk.buffer(slot));
      }
    }
    search.finish(0, 0);
    return { walk, rows: Array.from({ length: search.candidateCount }, (_, i) => search.row(i)) };
  };
  return { arena, nodeOf, walkTo };
}

const [first] = SHAPES.clustered(1, 32);
const CASES: Record<string, () => Float32Array[]> = {
  "one row": () => [first],
  "two rows": () => SHAPES.uniform(2, 5),
  "clustered rows": () => SHAPES.clustered(2000, 32),
  "uniform rows": () => SHAPES.uniform(1200, 128),
  "rows on a line": () => SHAPES.uniform(1000, 1),
  "rows of wildly different norms": () => SHAPES["of wildly different norms"](1500, 64),
  "tight, distant groups": () => SHAPES["in tight, distant groups"](1500, 32),
  "500 copies among other rows": () => [...SHAPES.clustered(1000, 32), ...new Array(500).fill(first)],
  "rows that each have two copies": () => SHAPES.uniform(500, 64).flatMap((row) => [row, row, row]),
  "nothing but copies": () => new Array(600).fill(first),
};

describe.each(Object.entries(CASES))("the graph of %s", (_, make) => {
  const input = make();
  const { arena, nodeOf, walkTo } = graphOf(input);

  it("gives each row a sound node of distinct other rows, within the degree", () => {
    const faulty = [...input.keys()].filter((row) => {
      const slots = [...arena.words(nodeOf(row), MAX_DEGREE)];
      const edges = slots.filter((slot) => slot !== NO_NODE);
      const isPacked = edges.every((edge, i) => slots[i] === edge && edge < input.length && edge !== row);
      return !(isPacked && new Set(edges).size === edges.length && isSoundNode(arena, nodeOf(row), row));
    });
    expect(faulty).toEqual([]);
  });

  it("lets a walk reach every row", () => {
    for (const query of [input[0], input.at(-1)!]) {
      expect(new Set(walkTo(query, input.length).rows).size).toBe(input.length);
    }
  });
});

it("ends a walk after a small part of the graph, or says that it ran out of hops", () => {
  const [query, ...input] = SHAPES.clustered(2001, 32);
  const { walkTo } = graphOf(input);
  const { walk, rows } = walkTo(query, 40);
  expect([walk.exhausted, rows.length, walk.hops < 200]).toEqual([false, 40, true]);
  expect(walkTo(query, 40, 5).walk.exhausted).toBe(true);
});

it("does not accept one row's node as another's", () => {
  const { arena, nodeOf } = graphOf(SHAPES.uniform(10, 8));
  expect([isSoundNode(arena, nodeOf(3), 3), isSoundNode(arena, nodeOf(3), 4)]).toEqual([true, false]);
});
