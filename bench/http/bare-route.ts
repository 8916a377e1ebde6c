// A process with one fastify route, which parses its JSON body and answers in a few bytes.
import { fastify } from "fastify";

const app = fastify();
app.post("/*", async ({ body }) => ({ parsed: typeof body === "object" }));
process.once("disconnect", () => process.exit());
process.send!(await app.listen({ host: "127.0.0.1", port: 0 }));
