// The program of a contender's process. A call that fails ends it, with the error on stderr.
import { Host } from "./host.js";

const host = new Host();

process.on("message", async ({ method, args }: { method: keyof Host; args: unknown[] }) => {
  process.send!({ result: await Reflect.apply(host[method], host, args) });
});
process.on("disconnect", () => process.exit());
process.send!({});
