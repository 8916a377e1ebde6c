import { z } from "zod";
import { clipDocument, documentShape } from "./clip.js";
import type { Scope } from "./scope.js";
import { type AnyTool, defineTool } from "./tool.js";

const MAX_CHARACTERS = 40_000;

const inputShape = {
  source: z.string().describe("A passage's source, exactly as search gave it."),
  origin: z.string().optional().describe("The passage's origin. Needed only if two documents have that source."),
  startOffset: z
    .int()
    .min(0)
    .default(0)
    .describe("Where to begin. For a passage's context, go a little before its own."),
  maxCharacters: z.int().min(100).max(MAX_CHARACTERS).default(8000),
};

const output = z.object({
  ...documentShape,
  hasMore: z.boolean().describe("If true, call again with endOffset as the startOffset."),
  text: z.string(),
});

export function fetchSourceTool(scope: Scope): AnyTool {
  return defineTool({
    name: "fetch-source",
    title: "Read a source",
    description: "Reads the text of a document or row that search found, a page at a time, from any offset.",
    input: z.strictObject({ index: scope.targetArgument(), ...inputShape }),
    output,
    advice: { not_found: "Use the index that you searched, and the source exactly as a passage has it." },
    async run({ index, ...request }, signal) {
      const reply = await scope.serac.readSource({ ...scope.nameOf(index), ...request }, { signal });
      // An offset may fall within a character, and a strict parser of JSON refuses the half that is left.
      return { ...clipDocument(reply), hasMore: reply.hasMore, text: reply.text.toWellFormed() };
    },
  });
}
