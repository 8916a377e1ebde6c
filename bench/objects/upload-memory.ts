import { randomBytes } from "node:crypto";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { Upload } from "@aws-sdk/lib-storage";
import { GIB, MIB } from "../../dist/base/bytes.js";
import { type ServedNode, serveNode } from "./served-node.js";

export const UPLOAD_BYTES = 2 * GIB;
const OBJECT = { Bucket: "uploads", Key: "large.bin" };

function body(): Readable {
  const block = randomBytes(MIB);
  return Readable.from(
    Array.from({ length: UPLOAD_BYTES / MIB }, () => block),
    { objectMode: false },
  );
}

const WAYS: Record<string, (node: ServedNode) => Promise<unknown>> = {
  "One PUT": ({ s3 }) => s3.putObject({ ...OBJECT, Body: body(), ContentLength: UPLOAD_BYTES }),
  "Parts of 8 MiB, ten at once": ({ s3 }) =>
    new Upload({ client: s3, params: { ...OBJECT, Body: body() }, partSize: 8 * MIB, queueSize: 10 }).done(),
};

export interface UploadReading {
  readonly way: string;
  readonly seconds: number;
  /** The server's peak of resident memory, less what it had before. */
  readonly riseBytes: number | undefined;
}

/** Each on a new server, since a peak cannot be reset. */
export async function measureUploads(scratch: string): Promise<UploadReading[]> {
  const readings: UploadReading[] = [];
  for (const [way, upload] of Object.entries(WAYS)) {
    const store = join(scratch, "uploads");
    const node = await serveNode(store);
    try {
      await node.s3.createBucket(OBJECT);
      await node.call("PUT", `/buckets/${OBJECT.Bucket}/embedding-policy`, { vectorBucket: "bench", index: "uploads" });
      const [before, startedAt] = [node.memory("VmRSS"), performance.now()];
      await upload(node);
      const seconds = (performance.now() - startedAt) / 1000;
      await node.call("GET", `/buckets/${OBJECT.Bucket}/status?wait=300`);
      if ((await node.s3.headObject(OBJECT)).ContentLength !== UPLOAD_BYTES) throw new Error("the upload is not whole");
      readings.push({ way, seconds, riseBytes: before && node.memory("VmHWM")! - before });
    } finally {
      await node.stop();
      rmSync(store, { recursive: true });
    }
  }
  return readings;
}
