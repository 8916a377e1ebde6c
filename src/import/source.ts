import { GetIndexCommand, GetVectorsCommand, ListVectorsCommand } from "@aws-sdk/client-s3vectors";
import { z } from "zod";
import { jsonObject, optional } from "../api/aws-json/members.js";
import { vectorData } from "../api/s3-vectors/members.js";
import { textConfigurations } from "../api/s3-vectors/text-search.js";
import { quote, refuse, SeracError } from "../base/errors.js";
import { parseJson } from "../base/json.js";
import type { Metric } from "../kernels/metric.js";
import type { IndexName, TextField } from "../vectors/root.js";
import type { Row } from "../vectors/row.js";
import { type ConnectionOptions, SourceConnection } from "./source-connection.js";

/** These three are the most that AWS allows. */
export const SEGMENTS = 16;
const ROWS_PER_PAGE = 1000;
export const KEYS_PER_GET = 100;
/** As JSON they take some 20 MB. */
const FLOATS_PER_PAGE = 2 ** 20;

export type SourceName = IndexName | { readonly arn: string };

export interface SourceIndex {
  readonly arn: string;
  /** It tells an index from an earlier one of its name. */
  readonly creationTime: number;
  readonly dimension: number;
  readonly metric: Metric;
  readonly nonFilterableFields: readonly string[];
  readonly textFields: readonly TextField[];
}

/** A place in one segment's listing. Without a token, it is the beginning. */
export interface Place {
  readonly segment: number;
  readonly token?: string;
}

export interface Page<Item> {
  readonly items: readonly Item[];
  /** Absent on the last page. Any page may be empty. */
  readonly nextToken?: string;
}

const indexReply = z.object({
  index: z.object({
    indexArn: z.string(),
    creationTime: z.number(),
    dataType: z.literal("float32"),
    dimension: z.int().positive(),
    distanceMetric: z.enum(["cosine", "euclidean", "dot"]),
    metadataConfiguration: optional(
      z.object({
        nonFilterableMetadataKeys: optional(z.array(z.string())),
        textSearchConfigurations: textConfigurations,
      }),
    ),
  }),
});
const listing = <Item>(item: z.ZodType<Item>): z.ZodType<{ vectors: Item[]; nextToken?: string }> =>
  z.object({ vectors: z.array(item), nextToken: optional(z.string()) });
const keysReply = listing(z.object({ key: z.string() }).transform(({ key }) => key));
const rowsReply = listing(
  z
    .object({ key: z.string(), data: vectorData, metadata: optional(jsonObject) })
    .transform(({ key, data, metadata }): Row => ({ key, vector: Float32Array.from(data.float32), metadata })),
);

const WHOLE_ROWS = { returnData: true, returnMetadata: true };

/** One index of an S3 Vectors endpoint. It is only ever read. */
export class Source {
  readonly label: string;
  private readonly connection: SourceConnection;
  private readonly members: { indexArn: string } | { vectorBucketName: string; indexName: string };

  constructor(name: SourceName, options: ConnectionOptions = {}) {
    this.connection = new SourceConnection(options);
    this.label = quote("arn" in name ? name.arn : `${name.bucket}/${name.index}`);
    this.members = "arn" in name ? { indexArn: name.arn } : { vectorBucketName: name.bucket, indexName: name.index };
  }

  /** Known once a request has been made. */
  get host(): string {
    return this.connection.host;
  }

  async describe(signal: AbortSignal): Promise<SourceIndex> {
    const text = await this.connection.send(`describe ${this.label}`, () => new GetIndexCommand(this.members), signal);
    const { index } = this.parse(indexReply, text);
    return {
      arn: index.indexArn,
      creationTime: index.creationTime,
      dimension: index.dimension,
      metric: index.distanceMetric,
      nonFilterableFields: index.metadataConfiguration?.nonFilterableMetadataKeys ?? [],
      textFields: index.metadataConfiguration?.textSearchConfigurations ?? [],
    };
  }

  /** The first rows. It also shows that the credentials may read them. */
  async sample(dimension: number, signal: AbortSignal): Promise<readonly Row[]> {
    return this.checked(
      (await this.list(rowsReply, { ...WHOLE_ROWS, maxResults: KEYS_PER_GET }, signal)).items,
      dimension,
    );
  }

  async listRows(place: Place, dimension: number, signal: AbortSignal): Promise<Page<Row>> {
    const maxResults = Math.min(ROWS_PER_PAGE, Math.ceil(FLOATS_PER_PAGE / dimension));
    const page = await this.list(rowsReply, { ...membersOf(place), ...WHOLE_ROWS, maxResults }, signal);
    return { ...page, items: this.checked(page.items, dimension) };
  }

  listKeys(place: Place, signal: AbortSignal): Promise<Page<string>> {
    return this.list(keysReply, { ...membersOf(place), maxResults: ROWS_PER_PAGE }, signal);
  }

  /** Takes up to KEYS_PER_GET keys, and leaves out those that have no row. */
  async getRows(keys: string[], dimension: number, signal: AbortSignal): Promise<readonly Row[]> {
    const command = (): GetVectorsCommand => new GetVectorsCommand({ ...this.members, ...WHOLE_ROWS, keys });
    const text = await this.connection.send(`read ${this.label}`, command, signal);
    return this.checked(this.parse(rowsReply, text).vectors, dimension);
  }

  close(): void {
    this.connection.close();
  }

  private async list<Item>(
    reply: ReturnType<typeof listing<Item>>,
    input: ListVectorsCommand["input"],
    signal: AbortSignal,
  ): Promise<Page<Item>> {
    const command = (): ListVectorsCommand => new ListVectorsCommand({ ...this.members, ...input });
    const { vectors, nextToken } = this.parse(reply, await this.connection.send(`list ${this.label}`, command, signal));
    if (nextToken && nextToken === input.nextToken) throw this.strange("a page leads to itself");
    return { items: vectors, nextToken: nextToken || undefined };
  }

  private checked(rows: readonly Row[], dimension: number): readonly Row[] {
    const odd = rows.find(({ vector }) => vector?.length !== dimension);
    if (!odd) return rows;
    return refuse(`vector ${quote(odd.key)} of ${this.label} has ${odd.vector?.length} dimensions, not ${dimension}`);
  }

  private parse<Reply>(reply: z.ZodType<Reply>, text: string): Reply {
    let json: unknown;
    try {
      json = parseJson(text);
    } catch {
      throw this.strange("the reply is not JSON");
    }
    const { data, error } = reply.safeParse(json);
    if (!error) return data;
    throw this.strange(`at /${error.issues[0]?.path.join("/")}: ${error.issues[0]?.message}`);
  }

  private strange(problem: string): SeracError {
    return new SeracError("unsupported", `${this.host} does not answer as S3 Vectors does (${problem})`);
  }
}

function membersOf({ segment, token }: Place): ListVectorsCommand["input"] {
  return { segmentCount: SEGMENTS, segmentIndex: segment, nextToken: token };
}
