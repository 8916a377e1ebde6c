import pLimit from "p-limit";
import { corrupt, quote } from "../../base/errors.js";
import { BLOCK_BYTES, decodeBlocks, storedRangeOf } from "../../objects/body-format.js";
import { CLAIMS } from "../../objects/claims.js";
import { bodyKey, bodyName, ledgerKeysOf } from "../../objects/layout.js";
import { type Body, CURRENT, HISTORY, UPLOADS, type Version } from "../../objects/records.js";
import { scanParts } from "../../objects/upload-records.js";
import { Ledger } from "../../storage/ledger/ledger.js";
import type { Records, Section } from "../../storage/ledger/records.js";
import type { LogContext } from "../../storage/log/follower.js";
import { checkLedger } from "./check-log.js";
import type { Finding } from "./findings.js";
import { type Inspection, PARALLEL_CHECKS } from "./inspection.js";

const RECORDS_PER_PAGE = 1000;
const BLOCKS_PER_READ = 64;

interface OwnedBody {
  readonly key: string;
  readonly body: Body;
}

const bodiesOfVersion = (version: Version): OwnedBody[] =>
  version.deleteMarker ? [] : version.bodies.concat(version.kept ?? []).map((body) => ({ key: version.key, body }));

/** A bucket of objects: its ledger, and then the bodies of its versions and uploads, a page of them at a time. */
export async function* checkBucket(
  inspection: Inspection,
  context: LogContext,
  bucket: string,
): AsyncGenerator<Finding[]> {
  const subject = `bucket ${bucket}`;
  const keys = ledgerKeysOf(bucket);
  const ofLedger = await checkLedger(inspection, context.runtime, subject, keys);
  // Without its records there is no telling which bodies it should have.
  if (ofLedger.length > 0) return yield ofLedger;

  const ledger = new Ledger(context, keys);
  const sections = [
    pagesOf(ledger, CURRENT, bodiesOfVersion),
    pagesOf(ledger, HISTORY, bodiesOfVersion),
    pagesOf(ledger, UPLOADS, async ({ key, uploadId }, records) => {
      const parts: OwnedBody[] = [];
      for await (const body of scanParts(records, uploadId)) parts.push({ key, body });
      return parts;
    }),
  ];
  for (const pages of sections) {
    for await (const page of pages) {
      let bodies = page.filter(({ body }) => body.size > 0);
      yield await inspection.inspect(subject, async (pass) => {
        const nameOf = ({ key, body }: OwnedBody): string => bodyName(key, body.id);
        await pLimit(PARALLEL_CHECKS).map(bodies, (owned) => {
          const object = bodyKey(bucket, nameOf(owned));
          return pass.check(
            object,
            "body",
            () => checkBody(inspection, object, owned.body),
            `object ${quote(owned.key)} in ${subject}`,
          );
        });
        // The next walk is over those that failed and are still needed.
        const failed = bodies.filter((owned) => pass.failed.has(bodyKey(bucket, nameOf(owned))));
        const claims =
          failed.length === 0
            ? []
            : await ledger.read((records) => Promise.all(failed.map((owned) => records.get(CLAIMS, nameOf(owned)))));
        bodies = failed.filter((_, i) => claims[i] === "needed");
      });
    }
  }
}

/** Each page is read at a slot of its own. */
export async function* pagesOf<Value, Item>(
  ledger: Ledger,
  section: Section<Value>,
  itemsOf: (value: Value, records: Records) => Item[] | Promise<Item[]>,
): AsyncGenerator<Item[]> {
  let after: string | undefined;
  do {
    const page = await ledger.read(async (records) => {
      const items: Item[] = [];
      for await (const [key, value] of records.scan(section, { after })) {
        if (items.push(...(await itemsOf(value, records))) >= RECORDS_PER_PAGE) return { items, next: key };
      }
      return { items, next: undefined };
    });
    yield page.items;
    after = page.next;
  } while (after !== undefined);
}

async function checkBody(inspection: Inspection, key: string, body: Body): Promise<void> {
  const blockCount = Math.ceil(body.size / BLOCK_BYTES);
  if (inspection.quick) return inspection.checkSize(key, storedRangeOf(body, { first: 0, end: blockCount }).length);
  for (let first = 0; first < blockCount; first += BLOCKS_PER_READ) {
    const blocks = { first, end: Math.min(blockCount, first + BLOCKS_PER_READ) };
    const stored = await inspection.store.get(key, storedRangeOf(body, blocks));
    if (!stored) throw corrupt(key, "is missing");
    decodeBlocks(key, body, blocks, stored.bytes);
    inspection.count(0, stored.bytes.length);
  }
}
