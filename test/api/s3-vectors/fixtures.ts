import type { CreateIndexInput, PutInputVector, S3Vectors } from "@aws-sdk/client-s3vectors";
import { expect } from "vitest";
import { testServer } from "../../support/servers.js";

export const BUCKET = { vectorBucketName: "shop" };
export const INDEX = { ...BUCKET, indexName: "items" };
export const SHAPE = { dataType: "float32", dimension: 2, distanceMetric: "cosine" } as const;
export const BUCKET_ARN = "arn:aws:s3vectors:us-east-1:000000000000:bucket/shop";
export const INDEX_ARN = `${BUCKET_ARN}/index/items`;

export async function serverWithIndex(index: Partial<CreateIndexInput> = {}) {
  const served = await testServer();
  await served.client.createVectorBucket(BUCKET);
  await served.client.createIndex({ ...INDEX, ...SHAPE, ...index });
  /** Moves the rows from the log into a segment. */
  const flush = () => served.engine.flush({ bucket: "shop", index: "items" });
  return { ...served, flush };
}

export function row(key: string, float32 = [1, 0], metadata?: PutInputVector["metadata"]): PutInputVector {
  return { key, data: { float32 }, metadata };
}

export function keysOf({ vectors = [] }: { vectors?: { key?: string }[] }) {
  return vectors.map(({ key }) => key);
}

export function awsError(name: string, httpStatusCode: number, cause: string) {
  return { name, $metadata: { httpStatusCode }, message: expect.stringContaining(cause) };
}

export const invalid = (cause: string) => awsError("ValidationException", 400, cause);
export const notFound = (cause: string) => awsError("NotFoundException", 404, cause);

/** Collects the `x-serac-warning` header of each answer that has one. */
export function watchWarnings(client: S3Vectors) {
  const warnings: string[] = [];
  client.middlewareStack.add(
    (next) => async (args) => {
      const result = await next(args);
      // The client speaks HTTP.
      const warning = (result.response as { headers: Record<string, string> }).headers["x-serac-warning"];
      if (warning) warnings.push(warning);
      return result;
    },
    { step: "deserialize" },
  );
  return warnings;
}
