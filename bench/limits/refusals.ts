// npm run refusals [-- <pattern of names>]: how soon, and in how much memory, a server refuses malformed requests.
import { type IncomingMessage, request } from "node:http";
import { text } from "node:stream/consumers";
import { GIB, MIB } from "../../dist/base/bytes.js";
import { DIMENSION, INDEX, type Malformed, MALFORMED } from "./malformed.js";
import { callerOf, serve, workFolder } from "./served.js";

const MAX_REFUSAL_MS = 1000;
const MAX_RESIDENT_BYTES = GIB;
const AT_ONCE = 32;
const IN_CROWDS = /^(upsert: (the most (\{\}|fractions)|a string of|64 MiB of (\[$|rows))|S3: wide|load: a header)/;

const served = await serve(await workFolder());
const call = callerOf(served);
await call("POST", "/v1/indexes", { ...INDEX, dimension: DIMENSION });
await call("POST", "/v1/tables", { bucket: "lake", table: "db.events", columns: "id long, note string" });
await call("PUT", "/v1/buckets/docs");

/** The time runs from the first byte sent to the head of the answer, so it includes the sending. */
function send({ method = "POST", path, headers }: Malformed, body?: Buffer) {
  return new Promise<{ status: number; ms: number; message: string }>((resolve) => {
    const startedAtMs = performance.now();
    let isAnswered = false;
    const sent = request(served.url, { method, path, headers: { connection: "keep-alive", ...headers }, agent: false });
    sent.on(
      "error",
      ({ message }) => isAnswered || resolve({ status: 0, ms: performance.now() - startedAtMs, message }),
    );
    sent.end(body).on("response", (response: IncomingMessage) => {
      const ms = performance.now() - startedAtMs;
      isAnswered = true;
      void text(response)
        .catch(String)
        .then((message) => (sent.destroy(), resolve({ status: response.statusCode!, ms, message })));
    });
  });
}

let faults = 0;
let slowestMs = 0;

async function measure(malformed: Malformed, copies: number): Promise<void> {
  const body = malformed.body?.();
  const cpuBefore = served.cpuSeconds();
  const answers = await Promise.all(Array.from({ length: copies }, () => send(malformed, body)));
  const ms = Math.max(...answers.map((answer) => answer.ms));
  const statuses = [...new Set(answers.map(({ status }) => status))].sort();
  const isRefused = statuses.every((status) => (status >= 400 && status < 500) || (copies > 1 && status === 503));
  // In a crowd, a request also waits for the others.
  const isFault = !isRefused || (copies === 1 && (ms > MAX_REFUSAL_MS || answers[0]!.message.length > 4096));
  if (isFault) faults++;
  if (copies === 1) slowestMs = Math.max(slowestMs, ms);
  const figures = [ms, 1000 * (served.cpuSeconds() - cpuBefore), served.memory("VmHWM") / MIB];
  const name = copies > 1 ? `${copies} at once: ${malformed.name}` : malformed.name;
  const fault = isFault ? `  FAULT ${answers[0]!.message.slice(0, 160)}` : "";
  console.log(`${figures.map((each) => each.toFixed(0).padStart(8)).join("")}  ${statuses.join()}  ${name}${fault}`);
  if (!served.isAlive()) throw new Error("the server has ended");
}

const chosen = MALFORMED.filter(({ name }) => new RegExp(process.argv[2] ?? "").test(name));
console.log("      ms  CPU ms Peak MiB  Status and request");
for (const malformed of chosen) await measure(malformed, 1);
for (const malformed of chosen) if (IN_CROWDS.test(malformed.name)) await measure(malformed, AT_ONCE);

const peak = served.memory("VmHWM");
if (peak >= MAX_RESIDENT_BYTES) faults++;
console.log(
  `\n${chosen.length} kinds of request. The slowest refusal of one alone took ${slowestMs.toFixed(0)} ms, and the ` +
    `server's resident memory peaked at ${(peak / MIB).toFixed(0)} MiB. Faults: ${faults}.`,
);
await served.stop();
process.exit(faults > 0 ? 1 : 0);
