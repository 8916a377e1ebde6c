import { randomUUID } from "node:crypto";
import { NotFoundException, S3Vectors } from "@aws-sdk/client-s3vectors";
import { MIB } from "../../base/bytes.js";
import { invariant, messageOf, SeracError } from "../../base/errors.js";
import type { Dataset } from "../data/dataset.js";
import { rawBytes, readBatches } from "../data/vector-file.js";
import { runQueries } from "../processes/timing.js";
import type { Series, Subject } from "../search/series.js";
import { type Searcher, TOP_K } from "./contender.js";
import { groupField, groupOf, metadataOf } from "./groups.js";

/** S3 Vectors takes 500 rows and 20 MiB of JSON in a request, and a number takes up to 25 characters. */
const MAX_ROWS_PER_PUT = 500;
const MAX_VALUES_PER_PUT = (19 * MIB) / 25;
const TIMEOUTS = { connectionTimeout: 10_000, requestTimeout: 120_000, throwOnRequestTimeout: true };
const AWS_HOST = /^s3vectors(?:-fips)?\.([a-z\d-]+)\./;

export interface EndpointOptions {
  readonly region?: string;
  readonly signal?: AbortSignal;
  readonly onProgress: (message: string) => void;
}

/** A bucket and an index of this run's own, at an S3 Vectors endpoint that the user named. */
export class Endpoint {
  private readonly client: S3Vectors;
  private readonly host: string;
  private readonly name = { vectorBucketName: `serac-bench-${randomUUID()}`, indexName: "bench" };
  /** A request whose reply was lost may have made the bucket all the same. */
  private bucket: "unasked" | "asked" | "made" = "unasked";

  constructor(
    url: string,
    private readonly options: EndpointOptions,
  ) {
    this.host = new URL(url).host;
    const region = options.region ?? AWS_HOST.exec(this.host)?.[1] ?? (process.env.AWS_REGION || "us-east-1");
    this.client = new S3Vectors({ endpoint: url, region, requestHandler: TIMEOUTS });
  }

  async load({ rows, metric }: Dataset): Promise<Series> {
    invariant(metric !== "dot", "the caller has refused a metric that S3 Vectors lacks");
    const { client, name, host } = this;
    const { signal: abortSignal, onProgress } = this.options;
    const size = `${rows.count} rows (${Math.ceil(rawBytes(rows) / MIB)} MiB of vectors)`;
    onProgress(
      `Writing ${size} to ${host}, in a new vector bucket, ${name.vectorBucketName}, which is removed afterwards`,
    );
    await this.asking("load the rows", async () => {
      // Neither is aborted, so that neither can arrive after the removal.
      this.bucket = "asked";
      await client.createVectorBucket({ vectorBucketName: name.vectorBucketName });
      this.bucket = "made";
      await client.createIndex({ ...name, dataType: "float32", dimension: rows.dimension, distanceMetric: metric });
      let next = 0;
      for (const batch of readBatches(
        rows,
        Math.min(MAX_ROWS_PER_PUT, Math.floor(MAX_VALUES_PER_PUT / rows.dimension)),
      )) {
        const vectors = batch.map((vector) => {
          const row = next++;
          return { key: String(row), data: { float32: Array.from(vector) }, metadata: metadataOf(row) };
        });
        await client.putVectors({ ...name, vectors }, { abortSignal });
      }
    });
    const searcher = this.searcher();
    const subject: Subject = {
      label: "as it is",
      run: (request) => this.asking("answer a query", () => runQueries(searcher, request)),
    };
    const curve = { subject, settings: {} };
    return { name: `Endpoint ${host}`, curves: [curve], defaults: curve, isSlow: true };
  }

  /** Never throws, so that it hides no earlier failure. Says what is left. */
  async remove(): Promise<void> {
    const { client, name, host } = this;
    try {
      if (this.bucket === "made") await client.deleteIndex(name).catch(unlessMissing);
      if (this.bucket !== "unasked")
        await client.deleteVectorBucket({ vectorBucketName: name.vectorBucketName }).catch(unlessMissing);
    } catch (error) {
      // An endpoint that refused or missed both requests has most likely made nothing.
      if (this.bucket !== "made") return;
      this.options.onProgress(
        `warning: vector bucket ${name.vectorBucketName} is left at ${host}; delete it and its index yourself: ${messageOf(error)}`,
      );
    } finally {
      client.destroy();
    }
  }

  private searcher(): Searcher {
    return {
      prepare: (queries, _, oneIn) => {
        const requests = queries.map((vector, query) => ({
          ...this.name,
          topK: TOP_K,
          queryVector: { float32: Array.from(vector) },
          ...(oneIn && { filter: { [groupField(oneIn)]: groupOf(query, oneIn) } }),
        }));
        return async (query) => {
          const reply = await this.client.queryVectors(requests[query]!, { abortSignal: this.options.signal });
          return (reply.vectors ?? []).map(({ key }) => Number(key));
        };
      },
    };
  }

  private async asking<T>(task: string, work: () => Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (cause) {
      const reason = messageOf(cause).replace(/\s+/g, " ") || String(cause);
      throw new SeracError("unavailable", `the endpoint ${this.host} failed to ${task}: ${reason}`, { cause });
    }
  }
}

function unlessMissing(error: unknown): void {
  if (!(error instanceof NotFoundException)) throw error;
}
