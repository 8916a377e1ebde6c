import querystring from "node:querystring";
import { quote, unless } from "../../base/errors.js";
import { compareUtf8 } from "../../base/utf8-order.js";
import { INDEX_NAMESPACE } from "../../engine/lakehouse/index-tables/index-tables.js";
import type { Lakehouse } from "../../engine/lakehouse/lakehouse.js";
import { CatalogError, describeNamespace } from "../../tables/catalog/errors.js";
import type { NamespaceName } from "../../tables/catalog/names.js";
import type { Properties } from "../../tables/catalog/records.js";
import { byEndpoint, onWarehouse, sightOf } from "./access.js";
import { BODIES } from "./bodies.js";
import { type Answer, type Call, type Endpoint, levelsOf } from "./call.js";
import { RestError } from "./errors.js";
import { checkNotReserved, isIndexNamespace } from "./index-namespace.js";
import { listNames, type NameSource } from "./paging.js";

const NAMESPACES = "/v1/{prefix}/namespaces";
const NAMESPACE = `${NAMESPACES}/{namespace}` as const;

export const NAMESPACE_ENDPOINTS: readonly Endpoint[] = [
  { route: `GET ${NAMESPACES}`, name: "listNamespaces", access: byEndpoint("read"), answer: listNamespaces },
  {
    route: `POST ${NAMESPACES}`,
    name: "createNamespace",
    access: onWarehouse("s3tables:CreateNamespace"),
    answer: createNamespace,
  },
  { route: `GET ${NAMESPACE}`, name: "loadNamespaceMetadata", access: byEndpoint("read"), answer: loadNamespace },
  {
    route: `HEAD ${NAMESPACE}`,
    name: "namespaceExists",
    access: byEndpoint("read"),
    answer: (call) => loadNamespace(call).then(() => ({})),
  },
  {
    route: `DELETE ${NAMESPACE}`,
    name: "dropNamespace",
    access: onWarehouse("s3tables:DeleteNamespace"),
    answer: dropNamespace,
  },
  {
    route: `POST ${NAMESPACE}/properties`,
    name: "updateProperties",
    access: onWarehouse("s3tables:UpdateNamespace"),
    answer: updateProperties,
  },
];

async function listNamespaces(call: Call): Promise<Answer> {
  const { lakehouse, bucket } = call;
  const given = levelsOf(call.parameter("parent") ?? "");
  const sight = await sightOf(call, "s3tables:ListNamespaces", given);
  const parent = await parentMeantBy(lakehouse, { bucket, namespace: given });
  const { namespace } = parent;
  const mayBeAbsent = namespace.length === 0 || (await isIndexNamespace(lakehouse, parent));
  const stored: NameSource = async (page) => {
    const listing = lakehouse.catalog.listNamespaces(parent, page);
    const { items = [], next } = (await (mayBeAbsent ? listing.catch(unless("not_found")) : listing)) ?? {};
    return { items: items.map((child) => child.namespace.at(-1)!), next };
  };
  const ofIndexes: NameSource = async (_, after = "") => {
    const isAhead = namespace.length === 0 && compareUtf8(INDEX_NAMESPACE, after) > 0;
    return { items: isAhead && (await lakehouse.indexTables.hasBucket(bucket)) ? [INDEX_NAMESPACE] : [] };
  };
  const { names, ...token } = await listNames(call, [
    ...(sight.ofTables ? [stored] : []),
    ...(sight.ofIndexes ? [ofIndexes] : []),
  ]);
  return { body: { namespaces: names.map((name) => [...namespace, name]), ...token } };
}

/** PyIceberg percent-encodes a parent's levels twice. */
async function parentMeantBy({ catalog }: Lakehouse, given: NamespaceName): Promise<NamespaceName> {
  if (!given.namespace.some((level) => level.includes("%"))) return given;
  const decoded = { ...given, namespace: given.namespace.map((level) => querystring.unescape(level)) };
  const exists = (name: NamespaceName) =>
    catalog.getNamespace(name).catch(unless("not_found")).catch(unless("invalid"));
  return !(await exists(given)) && (await exists(decoded)) ? decoded : given;
}

async function createNamespace(call: Call): Promise<Answer> {
  const { lakehouse, bucket } = call;
  const { namespace, properties } = call.body(BODIES.createNamespace);
  const name = { bucket, namespace };
  if (await isIndexNamespace(lakehouse, name)) {
    throw new CatalogError("exists", `${describeNamespace(name)} already exists: it shows the bucket's indexes`);
  }
  await checkNotReserved(lakehouse, name);
  const record = await lakehouse.catalog.createNamespace(name, properties ?? {}, { makeBucket: true });
  return { body: { namespace, properties: record.properties } };
}

async function loadNamespace(call: Call): Promise<Answer> {
  const { lakehouse, namespace: name } = call;
  const { ofTables } = await sightOf(call, "s3tables:GetNamespace", name.namespace);
  const isVirtual = !ofTables || (await isOnlyIndexes(lakehouse, name));
  const properties: Properties = isVirtual ? {} : (await lakehouse.catalog.getNamespace(name)).properties;
  return { body: { namespace: name.namespace, properties } };
}

async function dropNamespace({ lakehouse, namespace }: Call): Promise<Answer> {
  if (await isOnlyIndexes(lakehouse, namespace)) await checkNotReserved(lakehouse, namespace);
  await lakehouse.catalog.dropNamespace(namespace);
  return {};
}

async function updateProperties(call: Call): Promise<Answer> {
  const { lakehouse, namespace } = call;
  const body = call.body(BODIES.updateProperties);
  const [removals, updates] = [new Set(body.removals), body.updates ?? {}];
  const both = Object.keys(updates).find((key) => removals.has(key));
  if (both !== undefined) {
    throw new RestError(422, "UnprocessableEntityException", `the property ${quote(both)} is both set and removed`);
  }
  if (await isOnlyIndexes(lakehouse, namespace)) await checkNotReserved(lakehouse, namespace);
  let before: Properties = {};
  await lakehouse.catalog.updateNamespace(namespace, (properties) => {
    before = properties;
    return Object.fromEntries(Object.entries({ ...properties, ...updates }).filter(([key]) => !removals.has(key)));
  });
  const removed = [...removals].filter((key) => Object.hasOwn(before, key));
  const missing = [...removals].filter((key) => !Object.hasOwn(before, key));
  return { body: { updated: Object.keys(updates), removed, missing } };
}

async function isOnlyIndexes(lakehouse: Lakehouse, name: NamespaceName): Promise<boolean> {
  if (!(await isIndexNamespace(lakehouse, name))) return false;
  return !(await lakehouse.catalog.getNamespace(name).catch(unless("not_found")));
}
