import { join } from "node:path";
import { MIB } from "../../dist/base/bytes.js";
import type { Section } from "../../dist/bench/report/report.js";
import { verdict } from "../../dist/bench/report/spread.js";
import type { SuiteContext } from "../suite.js";
import { countIdleRequests, IDLE_HOURS, SETTLING_HOURS } from "./idle-requests.js";
import { serveTenants } from "./served-tenants.js";
import { DIMENSIONS, makeTenants, ROWS_PER_INDEX } from "./tenants.js";

const INDEXES = { quick: 200, full: 10_000 };
const IDLE_INDEXES = { quick: 20, full: 200 };
const TARGET_MIB = 512;

const mebibytes = (bytes: number | undefined): number | null => (bytes === undefined ? null : bytes / MIB);

/** Many small indexes on one node. `--rows` is shared out among them. */
export async function tenantsSuite(context: SuiteContext): Promise<Section[]> {
  const { profile, scratch, rows } = context;
  const tenants = makeTenants(rows === undefined ? INDEXES[profile] : Math.ceil(rows / ROWS_PER_INDEX));
  const served = await serveTenants(join(scratch, "store"), tenants, context);
  const requests = await countIdleRequests(scratch, tenants.slice(0, IDLE_INDEXES[profile]));
  const { phases, closedMs, openMs } = served;
  const peakMib = Math.max(...phases.map(({ peakBytes }) => mebibytes(peakBytes) ?? NaN));
  const size = `${tenants.length.toLocaleString("en")} indexes of ${ROWS_PER_INDEX} rows`;
  const shortfall = tenants.length < INDEXES.full ? ` (the target names ${INDEXES.full.toLocaleString("en")})` : "";
  const perIndex = (count: number): number => count / requests.indexes;
  return [
    {
      id: "tenants",
      title: size,
      method: [
        `serac serve, with its defaults, on a local folder. The indexes have ${DIMENSIONS.join(" and ")} dimensions in turn, synthetic rows and two metadata fields. Four clients take all of them through each phase over HTTP. Memory is that of the whole server, its build threads included and the page cache left out.`,
        `Requests are counted apart, on ${requests.indexes} indexes of which half stay open, with a store in memory and a clock that skips ahead.`,
      ],
      charts: [],
      tables: [
        {
          title: "The server",
          columns: ["Phase", "Seconds", "Resident at its end, MiB", "The process's peak so far, MiB"],
          rows: phases.map((each) => [
            each.name,
            each.seconds,
            mebibytes(each.residentBytes),
            mebibytes(each.peakBytes),
          ]),
        },
        {
          title: "One query over HTTP, from the page cache, just after the restart",
          columns: ["The index is", "Milliseconds"],
          rows: [
            ["closed", closedMs],
            ["open", openMs],
          ],
        },
        {
          title: "Requests to the store, with no client",
          columns: ["When", "Requests for each index"],
          rows: [
            [
              `In the ${SETTLING_HOURS} hours after a flush, to trim the log and expire history`,
              perIndex(requests.settling),
            ],
            [`In the next ${IDLE_HOURS} hours`, perIndex(requests.idle)],
            ["At a restart", perIndex(requests.restart)],
            [`In the ${IDLE_HOURS} hours after it`, perIndex(requests.idleAfterRestart)],
          ],
        },
      ],
      verdicts: [
        verdict(`${size}${shortfall}: a peak under ${TARGET_MIB} MiB`, peakMib, (mib) => mib < TARGET_MIB),
        verdict("An idle index makes no request", requests.idle + requests.idleAfterRestart, (count) => count === 0),
      ],
      data: { served, requests },
    },
  ];
}
