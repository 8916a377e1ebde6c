// What a view shows in place of its content, or beside it.
import type { ComponentChildren, JSX } from "preact";
import { messageOf, SeracError } from "../../base/errors.js";
import { sentence } from "../format.js";
import type { Load } from "../loading/use-load.js";

export function Loading({ label = "Loading…" }: { readonly label?: string }): JSX.Element {
  return (
    <p class="loading" role="status">
      {label}
    </p>
  );
}

export function Empty({
  title,
  children,
}: {
  readonly title: string;
  readonly children?: ComponentChildren;
}): JSX.Element {
  return (
    <div class="empty">
      <strong>{title}</strong>
      {children && <p>{children}</p>}
    </div>
  );
}

/** A browser does not tell why a connection failed, so the client cannot name the likeliest cause. */
function isUnanswered(error: unknown): boolean {
  return (
    error instanceof SeracError &&
    error.httpStatus === undefined &&
    ["unavailable", "unknown_outcome"].includes(error.code)
  );
}

/** Nothing, if there is no error. */
export function Failure({ error, onRetry }: { readonly error: unknown; onRetry?(): void }): JSX.Element | null {
  if (!error) return null;
  return (
    <div class="notice bad" role="alert">
      <p>
        {isUnanswered(error) && (
          <strong>
            The server does not answer. Is <code>serac serve</code> running?{" "}
          </strong>
        )}
        {sentence(messageOf(error))}
      </p>
      {onRetry && (
        <button type="button" onClick={() => onRetry()}>
          Try again
        </button>
      )}
    </div>
  );
}

export function Warnings({ warnings = [] }: { readonly warnings?: readonly string[] }): JSX.Element {
  return (
    <>
      {[...new Set(warnings)].map((warning) => (
        <p class="notice warn">{sentence(warning)}</p>
      ))}
    </>
  );
}

interface LoadedProps<Value> {
  readonly load: Load<Value>;
  readonly label?: string;
  children(value: Value): ComponentChildren;
}

/** While new inputs load, the old content stays, dimmed, so that the page does not jump and the focus is kept. */
export function Loaded<Value>({ load, label, children }: LoadedProps<Value>): JSX.Element {
  return (
    <>
      <Failure error={load.error} onRetry={load.reload} />
      {load.value === undefined ? (
        load.isLoading && <Loading label={label} />
      ) : (
        <div class="stack" aria-busy={load.isLoading}>
          {children(load.value)}
        </div>
      )}
    </>
  );
}

export type Tone = "good" | "warn" | "bad" | "busy" | "plain";

export function Badge({
  tone = "plain",
  children,
}: {
  readonly tone?: Tone;
  readonly children: ComponentChildren;
}): JSX.Element {
  return <span class={`badge ${tone}`}>{children}</span>;
}

export function Badges({ labels }: { readonly labels: readonly string[] }): JSX.Element {
  return (
    <span class="badges">
      {labels.map((label) => (
        <Badge>{label}</Badge>
      ))}
    </span>
  );
}
