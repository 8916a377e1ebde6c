// Records as UTF-8 text, in log entries and in the blocks of runs. One line each:
//
//     the key as a JSON string, a tab, the value as JSON (nothing for a deleted record)
import { asBuffer } from "../../base/bytes.js";

export type Line = readonly [key: string, json: string];

export const DELETED = "";

export function formatLine([key, json]: Line): string {
  return `${JSON.stringify(key)}\t${json}\n`;
}

export function parseLines(bytes: Uint8Array): Line[] {
  return asBuffer(bytes)
    .toString()
    .split("\n")
    .slice(0, -1)
    .map((line) => {
      const tab = line.indexOf("\t");
      return [JSON.parse(line.slice(0, tab)), line.slice(tab + 1)];
    });
}
