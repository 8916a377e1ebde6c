import { GIB } from "../../base/bytes.js";
import { refuse } from "../../base/errors.js";
import {
  type BucketStats,
  DEFAULT_PRICE,
  type IndexStats,
  MAX_PRICE,
  type Multiplied,
  type StatsReply,
  type StatsRequest,
  type Stored,
} from "./operations.js";
import { type FoundIndex, type StatsContext, Survey } from "./survey.js";

/** What the store holds for one index or for all, and what that costs. */
export async function measureStorage(context: StatsContext, request: StatsRequest): Promise<StatsReply> {
  const { bucket, index, price = DEFAULT_PRICE } = request;
  if (!(price >= 0 && price <= MAX_PRICE))
    refuse(`the price is ${price}; give dollars for a GiB-month, from 0 to ${MAX_PRICE}`);
  if ((bucket === undefined) !== (index === undefined))
    refuse('give both "bucket" and "index" for one index, or neither for the whole store');
  const survey = new Survey(context);
  const isOne = bucket !== undefined && index !== undefined;
  const found = await (isOne ? survey.ofIndex({ bucket, index }) : survey.ofStore());

  const indexes = found.indexes.map((each) => statsOf(each, price));
  const buckets = found.buckets.map((each): BucketStats => ({ ...each, ...priced(sum(each.parts), price) }));
  const rest = found.restBytes === undefined ? undefined : priced(found.restBytes, price);
  const { tableBytes = 0 } = found;
  const tables = tableBytes > 0 ? priced(tableBytes, price) : undefined;
  const storedBytes = sum([...indexes, ...buckets, tables, rest].map((each) => each?.storedBytes ?? 0));

  // A rebuild has the same source as its index. A document in a bucket is counted once, however many indexes it is in.
  const live = indexes.filter(({ state }) => state === "live");
  const indexedInBuckets = sum(live.map(({ source }) => source.documents.bytesInBuckets));
  const objectBytes = sum(buckets.map(({ parts }) => parts.current));
  const inBuckets = isOne ? indexedInBuckets : objectBytes;
  const sourceBytes = sum(live.map((each) => each.sourceBytes)) - indexedInBuckets + inBuckets;
  const total = {
    ...priced(storedBytes, price),
    ...factorsOf(storedBytes - objectBytes - tableBytes, sourceBytes, inBuckets),
  };
  const { warnings } = found;
  return {
    price,
    indexes,
    buckets,
    ...(tables && { tables }),
    ...(rest && { rest }),
    total,
    ...(warnings.length > 0 && { warnings }),
  };
}

function statsOf({ bucket, index, state, rows, source, parts }: FoundIndex, price: number): IndexStats {
  const { documents, text, vectors } = source;
  const storedBytes = sum(parts);
  const factors = factorsOf(storedBytes, documents.bytes + text.bytes + vectors.bytes, documents.bytesInBuckets);
  return { bucket, index, state, rows, ...priced(storedBytes, price), ...factors, source, parts };
}

function priced(storedBytes: number, price: number): Stored {
  return { storedBytes, monthlyCost: (storedBytes / GIB) * price };
}

/** `derivedBytes` are all that is stored but the `documentBytes`, which are among the source's. */
function factorsOf(derivedBytes: number, sourceBytes: number, documentBytes: number): Omit<Multiplied, keyof Stored> {
  return {
    sourceBytes,
    factor: sourceBytes > 0 ? derivedBytes / sourceBytes : null,
    ...(documentBytes > 0 && { factorWithDocuments: (derivedBytes + documentBytes) / sourceBytes }),
  };
}

function sum(sizes: readonly number[] | Readonly<Record<string, number>>): number {
  return Object.values(sizes).reduce((total, size) => total + size, 0);
}
