import { unless } from "../../base/errors.js";
import type { TableChange, TableDefinition } from "../../tables/catalog/catalog.js";
import { noSuchTable } from "../../tables/catalog/errors.js";
import type { TableName } from "../../tables/catalog/names.js";
import type { OpenTable } from "../../tables/open-table.js";
import { BODIES } from "./bodies.js";
import type { Answer, Call, Endpoint } from "./call.js";
import { checkNotIndex, checkNotReserved, isIndexNamespace, isIndexTable } from "./index-namespace.js";
import { listNames, type NameSource } from "./paging.js";
import { configOf, matchesEtag, tableAnswer } from "./table-replies.js";

const TABLES = "/v1/{prefix}/namespaces/{namespace}/tables";
const TABLE = `${TABLES}/{table}` as const;

export const TABLE_ENDPOINTS: readonly Endpoint[] = [
  { route: `GET ${TABLES}`, answer: listTables },
  { route: `POST ${TABLES}`, answer: createTable },
  { route: "POST /v1/{prefix}/namespaces/{namespace}/register", answer: registerTable },
  { route: `GET ${TABLE}`, answer: loadTable },
  { route: `HEAD ${TABLE}`, answer: tableExists },
  { route: `POST ${TABLE}`, answer: commitTable },
  { route: `DELETE ${TABLE}`, answer: dropTable },
  { route: `POST ${TABLE}/unregister`, answer: unregisterTable },
  { route: `GET ${TABLE}/credentials`, answer: loadCredentials },
  { route: `POST ${TABLE}/metrics`, answer: reportMetrics },
  { route: "POST /v1/{prefix}/tables/rename", answer: renameTable },
  { route: "POST /v1/{prefix}/transactions/commit", answer: commitTransaction },
];

async function listTables(call: Call): Promise<Answer> {
  const { lakehouse, namespace: within } = call;
  const hasIndexes = await isIndexNamespace(lakehouse, within);
  const stored: NameSource = async (page) => {
    const listing = lakehouse.catalog.listTables(within, page);
    const { items = [], next } = (await (hasIndexes ? listing.catch(unless("not_found")) : listing)) ?? {};
    return { items: items.map(({ name }) => name.name), next };
  };
  const indexes: NameSource = ({ limit }, after) => lakehouse.indexTables.list(within.bucket, { after, limit });
  const { names, ...token } = await listNames(call, hasIndexes ? [stored, indexes] : [stored]);
  return { body: { identifiers: names.map((name) => ({ namespace: within.namespace, name })), ...token } };
}

async function createTable(call: Call): Promise<Answer> {
  const { catalog } = call.lakehouse;
  const body = call.body(BODIES.createTable);
  const name = { ...call.namespace, name: body.name };
  await checkNotReserved(call.lakehouse, name);
  const definition: TableDefinition = {
    schema: body.schema,
    partitionFields: body["partition-spec"]?.fields,
    sortOrder: body["write-order"] ?? undefined,
    properties: body.properties ?? undefined,
    location: body.location || undefined,
  };
  if (body["stage-create"]) return tableAnswer(call, { metadata: await catalog.stageTable(name, definition) });
  const { id } = await catalog.createTable(name, definition);
  return tableAnswer(call, await catalog.loadTable({ id }));
}

async function registerTable(call: Call): Promise<Answer> {
  const { name, "metadata-location": location, overwrite } = call.body(BODIES.registerTable);
  const table = { ...call.namespace, name };
  await checkNotReserved(call.lakehouse, table);
  return tableAnswer(call, await call.lakehouse.catalog.registerTable(table, location, { overwrite: !!overwrite }));
}

async function open({ lakehouse, table }: Call): Promise<OpenTable> {
  if (!(await isIndexTable(lakehouse, table))) return lakehouse.catalog.loadTable(table);
  return lakehouse.indexTables.load({ bucket: table.bucket, index: table.name });
}

async function loadTable(call: Call): Promise<Answer> {
  const snapshots = call.choice("snapshots", ["all", "refs"]);
  const answer = tableAnswer(call, await open(call), snapshots);
  return matchesEtag(call.ifNoneMatch, answer.etag) ? { status: 304, etag: answer.etag } : answer;
}

/** A table whose metadata is damaged still exists. */
async function tableExists(call: Call): Promise<Answer> {
  const { lakehouse, table } = call;
  if (await isIndexTable(lakehouse, table)) await open(call);
  else if ((await lakehouse.catalog.getTable(table)).metadataLocation === undefined) throw noSuchTable(table);
  return {};
}

async function commitTable(call: Call): Promise<Answer> {
  const { lakehouse, table } = call;
  await checkNotIndex(lakehouse, table);
  const committed = await lakehouse.catalog.commit(table, call.body(BODIES.commitTable));
  return { ...tableAnswer(call, committed), warning: committed.warning };
}

async function commitTransaction(call: Call): Promise<Answer> {
  const { lakehouse, bucket } = call;
  const changes: TableChange[] = [];
  for (const { identifier, ...commit } of call.body(BODIES.commitTransaction)["table-changes"]) {
    const table: TableName = { bucket, ...identifier };
    await checkNotIndex(lakehouse, table);
    changes.push({ table, ...commit });
  }
  const committed = await lakehouse.catalog.commitAll(changes);
  return { warning: committed.find(({ warning }) => warning !== undefined)?.warning };
}

async function dropTable(call: Call): Promise<Answer> {
  const { lakehouse, table } = call;
  const purge = call.choice("purgeRequested", ["false", "true"]) === "true";
  await checkNotIndex(lakehouse, table);
  await lakehouse.catalog.dropTable(table, { purge });
  return {};
}

async function unregisterTable(call: Call): Promise<Answer> {
  const { lakehouse, table } = call;
  await checkNotIndex(lakehouse, table);
  return { body: tableAnswer(call, await lakehouse.catalog.unregisterTable(table)).body };
}

async function renameTable(call: Call): Promise<Answer> {
  const { lakehouse, bucket } = call;
  const { source, destination } = call.body(BODIES.renameTable);
  const from = { bucket, ...source };
  const to = { bucket, ...destination };
  await checkNotIndex(lakehouse, from);
  await checkNotReserved(lakehouse, to);
  await lakehouse.catalog.renameTable(from, to);
  return {};
}

async function loadCredentials(call: Call): Promise<Answer> {
  const table = await open(call);
  const config = configOf(call, table);
  const credentials = "s3.access-key-id" in config ? [{ prefix: table.metadata.location, config }] : [];
  return { body: { "storage-credentials": credentials } };
}

/** Reports are accepted, and not kept. */
async function reportMetrics(call: Call): Promise<Answer> {
  call.body(BODIES.reportMetrics);
  return tableExists(call);
}
