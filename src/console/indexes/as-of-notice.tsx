import type { JSX } from "preact";
import type { SnapshotInfo } from "../../vectors/history/snapshots.js";
import { timeText } from "../format.js";
import { changedLink } from "../routing/links.js";

/** Says that a view shows the past, if it does. */
export function AsOfNotice({
  asOf,
  snapshot,
}: {
  readonly asOf?: string;
  readonly snapshot?: SnapshotInfo;
}): JSX.Element | null {
  if (asOf === undefined) return null;
  return (
    <div class="notice">
      <p>
        As of <code>{asOf}</code>
        {snapshot && `, the snapshot of ${timeText(snapshot.timestamp)}`}
      </p>
      <a href={changedLink({ asOf: undefined })}>Back to the present</a>
    </div>
  );
}
