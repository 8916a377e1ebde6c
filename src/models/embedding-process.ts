// The entry point of the child process that runs a model. A crash in the native runtime takes down this process alone.
import { invariant, messageOf, SeracError } from "../base/errors.js";
import { loadOnnxRuntime } from "./onnx-runtime.js";
import type { Embedded, Loaded, Reply, Request } from "./protocol.js";
import { SentenceEncoder } from "./sentence-encoder.js";

let encoder: SentenceEncoder | undefined;

async function serve(request: Request): Promise<Loaded | Embedded> {
  if (request.kind === "embed") {
    invariant(encoder, "a model is loaded before it embeds");
    return encoder.embed(request.texts);
  }
  const runtime = await loadOnnxRuntime(request.threads, request.nativeFailure);
  encoder = await SentenceEncoder.load(request, runtime);
  return { nativeFailure: runtime.nativeFailure };
}

async function replyTo(request: Request): Promise<Reply> {
  try {
    return { ok: true, result: await serve(request) };
  } catch (error) {
    if (error instanceof SeracError) return { ok: false, code: error.code, message: error.message };
    return { ok: false, code: "unavailable", message: `the model runtime failed: ${messageOf(error)}` };
  }
}

process.on("message", (request: Request) => void replyTo(request).then((reply) => process.send?.(reply)));
// The system closes the channel however the parent ends, SIGKILL included.
process.on("disconnect", () => process.exit(0));
