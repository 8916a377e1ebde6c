import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { IndexName } from "../../vectors/root.js";
import { countText } from "../format.js";
import { Failure, Loading, Warnings } from "../parts/states.js";
import { AnswerText } from "./answer-text.js";
import type { Exchange } from "./conversation.js";
import { type Followed, PassageItem } from "./passage-item.js";

interface Props {
  readonly name: IndexName;
  readonly exchange: Exchange;
  /** Only the last one shows its passages unasked, and can be tried again. */
  readonly isLast: boolean;
  onRetry(): void;
}

export function ExchangeView({ name, exchange, isLast, onRetry }: Props): JSX.Element {
  const { question, state, retrieved, answer, conclusion, error } = exchange;
  const { passages = [], relevant = true } = retrieved ?? {};
  const [followed, setFollowed] = useState<Followed>();
  const failure = error ?? (conclusion?.outcome === "failed" && conclusion.message);
  return (
    <article class="card exchange">
      <h2 class="stored-text">{question.text}</h2>
      {question.where && (
        <p class="muted">
          Among the rows where <code>{question.where}</code>
        </p>
      )}
      <div class="stack tight" aria-live="polite" aria-busy={state === "asking"}>
        {answer !== "" && (
          <AnswerText
            answer={answer}
            citations={conclusion?.citations}
            passageCount={passages.length}
            onFollow={(number, quote) => setFollowed({ number, quote })}
          />
        )}
        {state === "asking" && <Loading label={retrieved ? "Writing…" : "Searching…"} />}
        {state === "stopped" && <p class="notice">Stopped{answer !== "" && ", so its citations were not checked"}.</p>}
        {!failure && conclusion?.message && <p class="notice">{conclusion.message}</p>}
        <Warnings warnings={[...(retrieved?.warnings ?? []), ...(conclusion?.warnings ?? [])]} />
      </div>
      <Failure error={failure} onRetry={isLast ? onRetry : undefined} />
      {passages.length > 0 && (
        <details open={isLast && relevant}>
          <summary>{relevant ? countText(passages.length, "passage") : "The nearest passages"}</summary>
          <ol class="hits">
            {passages.map((passage) => (
              <PassageItem
                name={name}
                question={question}
                passage={passage}
                followed={followed?.number === passage.number ? followed : undefined}
              />
            ))}
          </ol>
        </details>
      )}
    </article>
  );
}
