import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { request } from "node:http";
import { text } from "node:stream/consumers";
import { inject } from "vitest";
import { type JsonObject, parseJson } from "../../../src/base/json.js";

/** Runs the statements in order, and gives the rows of the last, as python/plain_rows.py spells them. */
export type Spark = (...statements: string[]) => Promise<JsonObject[]>;

/** A session of its own, whose default catalog is `lake`, with these properties. */
export function sparkWith(properties: Record<string, string>): Spark {
  const session = randomUUID();
  const conf = {
    "spark.sql.catalog.lake": "org.apache.iceberg.spark.SparkCatalog",
    "spark.sql.catalog.lake.cache-enabled": "false",
    ...Object.fromEntries(Object.entries(properties).map(([name, value]) => [`spark.sql.catalog.lake.${name}`, value])),
    "spark.sql.defaultCatalog": "lake",
  };
  return async (...statements) => {
    // Not fetch, which gives up after five minutes.
    const call = request(inject("sparkUrl"), { method: "POST" }).end(JSON.stringify({ session, conf, statements }));
    const [response] = await once(call, "response");
    const { rows, error } = parseJson(await text(response)) as { rows?: JsonObject[]; error?: string };
    if (!rows) throw new Error(`Spark: ${error}`);
    return rows;
  };
}

/** Tables in a folder, with no catalog server. */
export function sparkOnFolder(warehouse: string): Spark {
  return sparkWith({ type: "hadoop", warehouse });
}

/** Serac's catalog. Only it tells Spark where the files are. */
export function sparkOnServer(serverUrl: string, warehouse: string): Spark {
  return sparkWith({ type: "rest", uri: `${serverUrl}/iceberg`, warehouse });
}
