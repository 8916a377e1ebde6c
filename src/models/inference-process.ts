// The entry point of the child process that runs a model. A crash in the native runtime takes down this process alone.
import { invariant, SeracError } from "../base/errors.js";
import { loggedMessageOf } from "../base/logged-error.js";
import { scorePairs } from "./cross-encoder.js";
import { loadOnnxRuntime } from "./onnx-runtime.js";
import type { Reply, Request, Results } from "./protocol.js";
import { embedTexts } from "./sentence-encoder.js";
import { Transformer } from "./transformer.js";

let transformer: Transformer | undefined;

async function serve(request: Request): Promise<Results[keyof Results]> {
  if (request.kind === "load") {
    const runtime = await loadOnnxRuntime(request.threads, request.nativeFailure);
    transformer = await Transformer.load(request, runtime);
    return { nativeFailure: runtime.nativeFailure };
  }
  invariant(transformer, "a model is loaded before it is given texts");
  return request.kind === "embed" ? embedTexts(transformer, request) : scorePairs(transformer, request);
}

async function replyTo(request: Request): Promise<Reply> {
  try {
    return { ok: true, result: await serve(request) };
  } catch (error) {
    if (error instanceof SeracError) return { ok: false, code: error.code, message: error.message };
    return { ok: false, code: "unavailable", message: `the model runtime failed: ${loggedMessageOf(error)}` };
  }
}

process.on("message", (request: Request) => void replyTo(request).then((reply) => process.send?.(reply)));
// The system closes the channel however the parent ends, SIGKILL included.
process.on("disconnect", () => process.exit(0));
