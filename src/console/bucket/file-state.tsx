import type { JSX } from "preact";
import { countText, sentence } from "../format.js";
import { Badge, type Tone } from "../parts/states.js";
import type { FileState, Progress } from "./uploads.js";

export const STATES: Readonly<Record<FileState, readonly [label: string, tone: Tone]>> = {
  unsent: ["Not uploaded", "bad"],
  failed: ["Failed", "bad"],
  uploading: ["Uploading", "busy"],
  pending: ["Pending", "busy"],
  waiting: ["Waiting", "plain"],
  skipped: ["Skipped", "warn"],
  indexed: ["Searchable", "good"],
  stored: ["Stored", "plain"],
};

export function StateOfFile({ state = "stored", reason, attempts, chunks }: Partial<Progress>): JSX.Element {
  const [label, tone] = STATES[state];
  const notes = [
    reason && sentence(reason),
    state === "pending" && attempts && `${countText(attempts, "attempt")} so far.`,
    state === "indexed" && chunks && countText(chunks, "chunk"),
  ];
  return (
    <span class="file-state">
      <Badge tone={tone}>{label}</Badge> <span class="muted">{notes.filter(Boolean).join(" ")}</span>
    </span>
  );
}
