// The program of a contender's process. A call that fails ends it, with the error on stderr.
import { createInterface } from "node:readline";
import { messageOf } from "../../base/errors.js";
import { Host } from "./host.js";

const host = new Host();
try {
  for await (const line of createInterface({ input: process.stdin })) {
    const { method, argument }: { method: keyof Host; argument: unknown } = JSON.parse(line);
    console.log(JSON.stringify(await Reflect.apply(host[method], host, [argument])));
  }
  process.exit();
} catch (error) {
  process.stderr.write(messageOf(error), () => process.exit(1));
}
