import { describe, expect, it } from "vitest";
import { NOTES, ragServer, ROWS } from "../engine/rag-fixtures.js";
import { chatServer } from "../support/chat-server.js";
import { testFolder } from "../support/engines.js";
import { writeTinyModel } from "../support/tiny-model.js";
import { runSerac } from "./run-serac.js";

const ASK = ["ask", "was the database pool full", "--index", `${NOTES.bucket}/${NOTES.index}`, "--top-k", "1"];

describe("serac ask", () => {
  it("answers on a store with the chat model of its flags, and shows the passages if it has none", async () => {
    const [store, cwd] = [testFolder(), testFolder()];
    await ragServer({ store });
    const chat = await chatServer("The pool\u001b[2J was full [1].");
    const env = { SERAC_STORE: store, SERAC_MODEL_FOLDER: await writeTinyModel(testFolder()), SERAC_CHAT_API_KEY: "k" };
    const [answered, bare] = await Promise.all([
      runSerac([...ASK, "--chat-url", chat.url], { cwd, env }),
      runSerac(ASK, { cwd, env }),
    ]);
    expect(answered).toMatchObject({ code: 0, stdout: "The pool\\u001b[2J was full [1].\n\n[1] pool, Pool\n" });
    expect(chat.calls[0].headers.authorization).toBe("Bearer k");
    expect(bare).toMatchObject({ code: 0, stdout: `[1] pool, Pool\n    ${ROWS[0].text}\n` });
    expect(bare.stderr).toContain("No chat model");
  });

  it("exits with 1 when the chat model fails, and still gives the passages", async () => {
    const chat = await chatServer(({ response }) => response.writeHead(401).end());
    const { url } = await ragServer({ chat: { url: chat.url } });
    const run = (...flags: string[]) => runSerac([...ASK, "--endpoint", url, ...flags], { cwd: testFolder() });
    const [text, json, misled] = await Promise.all([run(), run("--json"), run("--chat-url", chat.url)]);
    expect(text).toMatchObject({ code: 1, stdout: expect.stringContaining(ROWS[0].text) });
    expect(text.stderr).toContain("error: the chat endpoint answered with HTTP status 401");
    expect([json.code, JSON.parse(json.stdout)]).toMatchObject([1, { outcome: "failed", passages: { length: 1 } }]);
    expect(misled).toMatchObject({ code: 2, stderr: expect.stringContaining('"serac serve"') });
  });
});
