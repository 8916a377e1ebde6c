import { quote, refuse } from "../../base/errors.js";

export interface NamespaceName {
  /** A table bucket, which Iceberg clients call the warehouse. */
  readonly bucket: string;
  readonly namespace: readonly string[];
}

export interface TableName extends NamespaceName {
  readonly name: string;
}

const PART = /(?:"((?:[^"]|"")+)"|([^."]+))(\.(?!$)|$)/y;

/** Splits at dots. A part that holds a dot or a double quote is in double quotes, as in SQL. */
export function splitDotted(text: string): string[] {
  const parts: string[] = [];
  PART.lastIndex = 0;
  do {
    const match = PART.exec(text);
    if (!match) refuse(`${quote(text)} has an empty part or a stray quote; write a table as namespace.name`);
    parts.push(match[1]?.replaceAll('""', '"') ?? match[2]!);
  } while (PART.lastIndex < text.length);
  return parts;
}

export function joinDotted(parts: readonly string[]): string {
  return parts.map((part) => (/[."]/.test(part) ? `"${part.replaceAll('"', '""')}"` : part)).join(".");
}

export function parseTableName(bucket: string, dotted: string): TableName {
  const parts = splitDotted(dotted);
  if (parts.length < 2) refuse(`table ${quote(dotted)} has no namespace; write it as namespace.name`);
  return { bucket, namespace: parts.slice(0, -1), name: parts.at(-1)! };
}

/** As in messages and on the command line: `bucket/namespace.name`. */
export function formatTableName({ bucket, namespace, name }: TableName): string {
  return `${bucket}/${joinDotted([...namespace, name])}`;
}
