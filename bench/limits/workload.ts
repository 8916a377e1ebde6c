// The soak's data and its mix of requests. Writes go to a fixed set of keys, so the data keeps its size.
import { GetObjectCommand, PutObjectCommand, S3Client } from "@aws-sdk/client-s3";
import { getSignedUrl } from "@aws-sdk/s3-request-presigner";
import pLimit from "p-limit";
import { seededRandom } from "../../dist/base/random.js";
import { callerOf, runCommand, type Served } from "./served.js";

export interface Request {
  readonly kind: string;
  readonly text: string;
  /** Called with whether it was acknowledged. */
  readonly settle?: (isAnswered: boolean) => void;
}

interface Key {
  readonly apiKey: string;
  readonly credentials: { accessKeyId: string; secretAccessKey: string };
}

/** What the server must hold of a row or an object. No two writes to one are under way at once. */
interface Slot {
  /** 0 if it is deleted. */
  version: number;
  isBusy: boolean;
}

const BUCKET = "soak";
const TABLE = `/v1/tables/${BUCKET}/db.events`;
const DIMENSION = 384;
const ROWS = 20_000;
const MIN_ROWS_PER_INDEX = 20;
const ROWS_PER_PUT = 4;
const OBJECTS = 300;
const CAPPED_RATE = 20;
const WORDS = "disk network latency replica backup quota outage deploy rollback cache index tenant".split(" ");
/** In a thousand requests. */
export const MIX = {
  "filtered query": 580,
  "text query": 30,
  "query past its key's rate": 30,
  put: 120,
  delete: 40,
  get: 130,
  "object GET": 50,
  "object PUT": 18,
  "table append": 2,
} as const;

export class Workload {
  private readonly random = seededRandom(1);
  private readonly keys: Record<"root" | "writer" | "reader" | "capped" | "quiet", Key>;
  private readonly rowsPerIndex: number;
  private readonly rows: Slot[];
  private readonly objects: Slot[] = Array.from({ length: OBJECTS }, () => ({ version: 1, isBusy: false }));
  private readonly objectPaths: { get: string; put: string }[] = [];
  private readonly events = new Set<number>();
  private readonly vectors: string[];
  private readonly kinds = Object.entries(MIX).flatMap(([kind, share]) =>
    Array<keyof typeof MIX>(share).fill(kind as keyof typeof MIX),
  );
  private host = "";
  private lastVersion = 1;

  constructor(
    folder: string,
    private readonly indexes: number,
  ) {
    const key = (name: string, grant: string, ...flags: string[]): Key =>
      runCommand(folder, "key", "create", name, "--grant", grant, ...flags);
    this.keys = {
      root: key("root", "admin"),
      writer: key("writer", `write:${BUCKET}`),
      reader: key("reader", `read:${BUCKET}`),
      capped: key("capped", `read:${BUCKET}`, "--rate", String(CAPPED_RATE)),
      quiet: key("quiet", `read:${BUCKET}`),
    };
    this.rowsPerIndex = Math.max(MIN_ROWS_PER_INDEX, Math.floor(ROWS / indexes));
    this.rows = Array.from({ length: indexes * this.rowsPerIndex }, () => ({ version: 1, isBusy: false }));
    const vector = (): string => `[${Array.from({ length: DIMENSION }, () => (this.random() - 0.5).toFixed(4))}]`;
    this.vectors = Array.from({ length: 4096 }, vector);
  }

  async setUp(served: Served): Promise<void> {
    const call = this.asRoot(served);
    this.host = new URL(served.url).host;
    await this.forEachIndex(async (index) => {
      await call("POST", "/v1/indexes", { bucket: BUCKET, index: nameOf(index), dimension: DIMENSION });
      for (let from = 0; from < this.rowsPerIndex; from += 1000) {
        const count = Math.min(1000, this.rowsPerIndex - from);
        const rows = Array.from({ length: count }, (_, at): unknown => JSON.parse(this.rowOf(from + at, 1)));
        await call("POST", `${pathOf(index)}/upsert`, { rows });
      }
      await call("POST", `${pathOf(index)}/${this.indexes === 1 ? "optimize" : "flush"}`);
    });
    await call("POST", "/v1/tables", { bucket: BUCKET, table: "db.events", columns: "id long, note string" });
    await call("POST", `${TABLE}/maintenance`, {
      snapshotExpiry: { minSnapshotsToKeep: 10, maxSnapshotAgeHours: 0.02 },
    });
    await call("PUT", `/v1/buckets/${BUCKET}`);
    await call("PUT", `/v1/buckets/${BUCKET}/embedding-policy`, { vectorBucket: BUCKET, index: "chunks" });

    // A presigned URL costs the server a signature at each use, and this process none.
    const { credentials } = this.keys.writer;
    const s3 = new S3Client({ endpoint: served.url, region: "us-east-1", forcePathStyle: true, credentials });
    const signed = async (command: GetObjectCommand): Promise<string> =>
      (await getSignedUrl(s3, command, { expiresIn: 7 * 86_400 })).slice(served.url.length);
    for (let at = 0; at < OBJECTS; at++) {
      const object = { Bucket: BUCKET, Key: `${at}.txt` };
      const paths = {
        get: await signed(new GetObjectCommand(object)),
        put: await signed(new PutObjectCommand(object)),
      };
      this.objectPaths.push(paths);
      const stored = await fetch(served.url + paths.put, { method: "PUT", body: textOf(at, 1) });
      if (!stored.ok) throw new Error(await stored.text());
    }
    await call("GET", `/v1/buckets/${BUCKET}/status?wait=120`);
  }

  next(): Request {
    const kind = this.kinds[this.below(this.kinds.length)]!;
    const { reader, writer, capped } = this.keys;
    const index = this.below(this.indexes);
    const version = ++this.lastVersion;
    switch (kind) {
      case "filtered query":
        return { kind, text: this.query(reader, index) };
      case "query past its key's rate":
        return { kind, text: this.query(capped, index) };
      case "text query": {
        const text = `${WORDS[version % WORDS.length]} ${version}`;
        return {
          kind,
          text: this.post(reader, "/v1/query", `{"bucket":"${BUCKET}","index":"chunks","text":"${text}"}`),
        };
      }
      case "get": {
        const keys = `["k${this.below(this.rowsPerIndex)}"]`;
        const body = `{"vectorBucketName":"${BUCKET}","indexName":"${nameOf(index)}","keys":${keys},"returnMetadata":true}`;
        return { kind, text: this.post(reader, "/GetVectors", body) };
      }
      case "put":
      case "delete": {
        const first = index * this.rowsPerIndex;
        const taken = this.take(this.rows, first, this.rowsPerIndex, kind === "put" ? ROWS_PER_PUT : 1);
        if (taken.length === 0) return this.next();
        const text =
          kind === "put"
            ? this.post(
                writer,
                `${pathOf(index)}/upsert`,
                `{"rows":[${taken.map((at) => this.rowOf(at - first, version))}]}`,
              )
            : this.post(writer, `${pathOf(index)}/delete`, `{"keys":["k${taken[0]! - first}"]}`);
        return { kind, text, settle: settling(this.rows, taken, kind === "put" ? version : 0) };
      }
      case "object GET":
        return { kind, text: this.http("GET", this.objectPaths[this.below(OBJECTS)]!.get) };
      case "object PUT": {
        const [at] = this.take(this.objects, 0, OBJECTS, 1);
        if (at === undefined) return this.next();
        const text = this.http("PUT", this.objectPaths[at]!.put, textOf(at, version));
        return { kind, text, settle: settling(this.objects, [at], version) };
      }
      case "table append": {
        const text = this.post(writer, `${TABLE}/append`, `{"rows":[{"id":${version},"note":"soak"}]}`);
        return { kind, text, settle: (isAnswered) => void (isAnswered && this.events.add(version)) };
      }
    }
  }

  /** Of a key that asks for little. */
  nextQuiet(): Request {
    return { kind: "query of a quiet key", text: this.query(this.keys.quiet, this.below(this.indexes)) };
  }

  /** What differs from the acknowledged writes. A write that was refused must have left no trace. */
  async differences(served: Served): Promise<{ checked: number; wrong: string[] }> {
    const call = this.asRoot(served);
    const wrong: string[] = [];
    await this.forEachIndex(async (index) => {
      const versions = new Map<string, number>();
      const listing = { vectorBucketName: BUCKET, indexName: nameOf(index), returnMetadata: true, maxResults: 10_000 };
      let nextToken: string | undefined;
      do {
        type Page = { vectors: { key: string; metadata: { version: number } }[]; nextToken?: string };
        const page: Page = await call("POST", "/ListVectors", { ...listing, nextToken });
        for (const { key, metadata } of page.vectors) versions.set(key, metadata.version);
        nextToken = page.nextToken;
      } while (nextToken);
      for (let at = 0; at < this.rowsPerIndex; at++) {
        const [found, { version }] = [versions.get(`k${at}`) ?? 0, this.rows[index * this.rowsPerIndex + at]!];
        if (found !== version) wrong.push(`row k${at} of ${nameOf(index)} has version ${found}, not ${version}`);
      }
    });
    for (const [at, { version }] of this.objects.entries()) {
      const found = await call("GET", `/v1/buckets/${BUCKET}/object?key=${at}.txt`);
      if (found !== textOf(at, version)) wrong.push(`object ${at}.txt does not have version ${version}`);
    }
    const { rows } = await call<{ rows: { id: number }[] }>("POST", `${TABLE}/scan`, { limit: 100_000 });
    const missing = new Set(this.events);
    for (const { id } of rows) if (!missing.delete(id)) wrong.push(`the table has row ${id} twice, or unacknowledged`);
    for (const id of missing) wrong.push(`the table lacks row ${id}`);
    return { checked: this.rows.length + OBJECTS + this.events.size, wrong };
  }

  private asRoot(served: Served): ReturnType<typeof callerOf> {
    return callerOf(served, { authorization: `Bearer ${this.keys.root.apiKey}` });
  }

  private forEachIndex(act: (index: number) => Promise<void>): Promise<unknown> {
    return pLimit(4).map(Array(this.indexes).keys(), act);
  }

  private below(count: number): number {
    return Math.floor(this.random() * count);
  }

  private take(slots: Slot[], first: number, among: number, count: number): number[] {
    const taken: number[] = [];
    for (let tries = 0; tries < count; tries++) {
      const at = first + this.below(among);
      if (!slots[at]!.isBusy) taken.push(at);
      slots[at]!.isBusy = true;
    }
    return taken;
  }

  private rowOf(at: number, version: number): string {
    const metadata = `{"version":${version},"tenant":"t${at % 10}","size":${at % 100}}`;
    return `{"key":"k${at}","vector":${this.vectors[this.below(this.vectors.length)]},"metadata":${metadata}}`;
  }

  private query(key: Key, index: number): string {
    const vector = this.vectors[this.below(this.vectors.length)];
    const where = `tenant = 't${this.below(10)}' AND size >= ${this.below(50)}`;
    return this.post(
      key,
      "/v1/query",
      `{"bucket":"${BUCKET}","index":"${nameOf(index)}","vector":${vector},"where":"${where}"}`,
    );
  }

  private post({ apiKey }: Key, path: string, body: string): string {
    return this.http("POST", path, body, `authorization: Bearer ${apiKey}\r\n`);
  }

  private http(method: string, path: string, body = "", headers = ""): string {
    return `${method} ${path} HTTP/1.1\r\nhost: ${this.host}\r\n${headers}content-length: ${body.length}\r\n\r\n${body}`;
  }
}

const nameOf = (index: number): string => `rows-${index}`;
const pathOf = (index: number): string => `/v1/indexes/${BUCKET}/${nameOf(index)}`;

function textOf(object: number, version: number): string {
  const words = Array.from({ length: 120 }, (_, at) => WORDS[(object + version * at + at * at) % WORDS.length]);
  return `Report ${object}, version ${version}. ${words.join(" ")}.`;
}

function settling(slots: Slot[], taken: readonly number[], version: number): Request["settle"] {
  return (isAnswered) => {
    for (const at of taken) slots[at] = { version: isAnswered ? version : slots[at]!.version, isBusy: false };
  };
}
