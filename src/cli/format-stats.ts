import { sizeText } from "../base/size-text.js";
import {
  type BucketStats,
  DEFAULT_PRICE,
  type IndexStats,
  type Multiplied,
  type StatsReply,
  type Stored,
} from "../engine/stats/operations.js";
import { formatTable } from "./table.js";
import { countOf, printable } from "./terminal-text.js";

/** No column is ever narrowed, and none comes near this. */
const WIDTH = 120;

export function formatStats({ price, indexes, buckets, tables, rest, total }: StatsReply): string {
  const sections = [...indexes.map(formatIndex), ...buckets.map(formatBucket)];
  if (tables) sections.push(`Tables: ${storedText(tables)}\n`);
  if (rest) sections.push(`Catalog and other files: ${storedText(rest)}\n`);
  if (rest || indexes.length > 1)
    sections.push(`Total: ${storedText(total)}\nSource: ${sizeText(total.sourceBytes)}\n${factorLine(total)}`);
  const whose = price === DEFAULT_PRICE ? " (S3 Standard in us-east-1, first 50 TB)" : "";
  const dollars = price.toLocaleString("en-US", { maximumSignificantDigits: 10 });
  sections.push(`Price: $${dollars} per GiB-month${whose}. Requests and transfer are not included.\n`);
  return sections.join("\n");
}

function formatIndex(stats: IndexStats): string {
  const { state, rows, source } = stats;
  const name = printable(`${stats.bucket}/${stats.index}`);
  if (state === "dropped") return `Dropped index ${name}, which waits for removal: ${storedText(stats)}\n`;
  if (state === "unreadable") return `Index ${name}, which cannot be read: ${storedText(stats)}\n`;
  const { documents, text, vectors } = source;
  const kinds = [
    [documents, `in ${countOf(documents.count, "document")}${placeOf(documents)}`],
    [text, `of UTF-8 text in ${countOf(text.count, "row")}`],
    [vectors, `of float32 vectors in ${countOf(vectors.count, "row")} with no text`],
  ] as const;
  const sources = kinds.flatMap(([{ count, bytes }, what]) => (count > 0 ? `${sizeText(bytes)} ${what}` : []));
  return (
    `${state === "rebuild" ? "Rebuild of index" : "Index"} ${name}: ${countOf(rows, "row")}\n` +
    `Source: ${sources.join("; ") || "none"}\n` +
    factorLine(stats, documents.count > 0) +
    partsTable(stats, stats.sourceBytes)
  );
}

function placeOf({ bytes, bytesInBuckets }: IndexStats["source"]["documents"]): string {
  if (bytesInBuckets === 0) return ", kept elsewhere";
  return `, ${bytesInBuckets < bytes ? `${sizeText(bytesInBuckets)} of it ` : ""}kept in this store's buckets`;
}

function formatBucket(stats: BucketStats): string {
  const { state, objects, noncurrentVersions } = stats;
  const name = printable(stats.bucket);
  if (state === "deleted") return `Deleted object bucket ${name}: ${storedText(stats)}\n`;
  if (state === "unreadable") return `Object bucket ${name}, which cannot be read: ${storedText(stats)}\n`;
  const counts = `${countOf(objects, "object")}, ${countOf(noncurrentVersions, "noncurrent version")}`;
  return `Object bucket ${name}: ${counts}\n${partsTable(stats, 0)}`;
}

function factorLine({ factor, factorWithDocuments }: Multiplied, hasDocuments = false): string {
  if (factor === null) return "Factor: none, since there are no source bytes\n";
  const without = hasDocuments || factorWithDocuments !== undefined ? " without the documents themselves" : "";
  const withThem = factorWithDocuments === undefined ? "" : `, ${ratioText(factorWithDocuments)} with those in buckets`;
  return `Factor: ${ratioText(factor)} stored bytes per source byte${without}${withThem}\n`;
}

function partsTable({ parts, storedBytes, monthlyCost }: IndexStats | BucketStats, sourceBytes: number): string {
  const rows = [...Object.entries<number>(parts), ["all", storedBytes] as const];
  const shareOf = (bytes: number): number => (storedBytes > 0 ? bytes / storedBytes : 0);
  const column = (heading: string, cellOf: (bytes: number) => string) => {
    return { heading, cells: rows.map(([, bytes]) => cellOf(bytes)), isNumeric: true };
  };
  const columns = [
    { heading: "part", cells: rows.map(([name]) => name) },
    column("stored", sizeText),
    column("share", (bytes) => `${(100 * shareOf(bytes)).toFixed(1)}%`),
    ...(sourceBytes > 0 ? [column("factor", (bytes) => ratioText(bytes / sourceBytes))] : []),
    column("a month", (bytes) => dollarText(monthlyCost * shareOf(bytes))),
  ];
  return formatTable(columns, WIDTH).text;
}

function storedText({ storedBytes, monthlyCost }: Stored): string {
  return `${sizeText(storedBytes)}, ${dollarText(monthlyCost)} a month`;
}

/** Two decimals, or as many as show two digits of a smaller number. */
function smallNumberText(value: number, from: number): string {
  const digits =
    value > 0 && value < from
      ? { maximumSignificantDigits: 2 }
      : { minimumFractionDigits: 2, maximumFractionDigits: 2 };
  return value.toLocaleString("en-US", digits);
}

const ratioText = (ratio: number): string => smallNumberText(ratio, 0.01);
const dollarText = (dollars: number): string => `$${smallNumberText(dollars, 0.1)}`;
