import {
  type ColumnChunk,
  type FileMetaData,
  parquetMetadata,
  parquetSchema,
  type RowGroup,
  type SchemaTree,
} from "hyparquet";
import { corrupt, messageOf, SeracError } from "../../base/errors.js";
import type { ByteRange } from "../../storage/store.js";

//   "PAR1" | column chunks, row group by row group | page indexes | metadata | metadata length: u32 | "PAR1"
//                                                                  `------------------ footer ------------------'
const TRAILER_BYTES = 8;

export interface Footer {
  readonly metadata: FileMetaData;
  readonly lengthBytes: number;
  /** The top-level columns, by field id. */
  readonly columns: ReadonlyMap<number, FooterColumn>;
}

export interface FooterColumn {
  readonly schema: SchemaTree;
  /** One for each row group. */
  readonly chunks: readonly FooterChunk[];
}

export interface FooterChunk {
  readonly rowGroup: RowGroup;
  readonly chunk: ColumnChunk;
  readonly range: ByteRange;
}

/** `bytes` are any end of the file that includes the footer. */
export function parseFooter(bytes: Uint8Array, key?: string): Footer {
  try {
    const metadata = parquetMetadata(bytes, { geoparquet: false });
    return { metadata, lengthBytes: metadata.metadata_length + TRAILER_BYTES, columns: columnsOf(metadata) };
  } catch (error) {
    throw damagedParquet(key, `has a damaged footer: ${messageOf(error)}`, error);
  }
}

function columnsOf(metadata: FileMetaData): Map<number, FooterColumn> {
  const chunksByName = new Map<string | undefined, FooterChunk[]>();
  const columns = new Map<number, FooterColumn>();
  for (const schema of parquetSchema(metadata).children) {
    const { element } = schema;
    const chunks: FooterChunk[] = [];
    chunksByName.set(element.name, chunks);
    if (element.field_id !== undefined) columns.set(element.field_id, { schema, chunks });
  }
  for (const rowGroup of metadata.row_groups) {
    for (const chunk of rowGroup.columns) {
      if (!chunk.meta_data) throw new Error("a column chunk has no metadata");
      const { path_in_schema, dictionary_page_offset, data_page_offset, total_compressed_size } = chunk.meta_data;
      const offset = Number(dictionary_page_offset || data_page_offset);
      const range = { offset, length: Number(total_compressed_size) };
      chunksByName.get(path_in_schema[0])?.push({ rowGroup, chunk, range });
    }
  }
  return columns;
}

/** Names the file if the caller gave its key. */
export function damagedParquet(key: string | undefined, problem: string, cause?: unknown): SeracError {
  if (key !== undefined) return corrupt(key, problem, cause);
  return new SeracError("corrupt", `a Parquet file ${problem}`, { cause });
}
