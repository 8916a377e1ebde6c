import type { JSX, RefObject } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { FilterEditor, isFilterError } from "../filter/filter-editor.js";
import { AsOfNotice } from "../indexes/as-of-notice.js";
import { filterKnowledge, type IndexViewProps } from "../indexes/known-index.js";
import { useShared } from "../loading/shared.js";
import { useDraft } from "../loading/use-draft.js";
import { Form } from "../parts/controls.js";
import { Empty } from "../parts/states.js";
import { changedLink, indexLink } from "../routing/links.js";
import { navigate } from "../routing/navigation.js";
import { conversationWith } from "./conversation.js";
import { ExchangeView } from "./exchange-view.js";

export function AskView({ index, params }: IndexViewProps): JSX.Element {
  const conversation = conversationWith(index.name);
  const all = useShared(conversation.exchanges);
  const exchanges = all.filter(({ error }) => !isFilterError(error));
  const list = useRef<HTMLDivElement>(null);
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => {
    // One who came by a link has come to type. One who came by the tabs may be passing through them.
    if (all.length === 0 && document.activeElement?.tagName === "MAIN") input.current?.focus();
    return () => conversation.stop();
  }, []);
  useEffect(() => {
    if (exchanges.length > 1) list.current?.lastElementChild?.scrollIntoView();
  }, [exchanges.length]);

  const clear = (): void => {
    conversation.clear();
    navigate(changedLink({ q: undefined }));
    input.current!.focus();
  };

  if (index.textField === undefined) {
    return (
      <Empty title="This index has no text to answer from">
        <a href={indexLink(index.name)}>Search it by vector and by filter</a>
      </Empty>
    );
  }
  return (
    <div class={exchanges.length > 0 ? "reading stack conversation" : "reading stack"}>
      <AsOfNotice asOf={params.get("asOf") ?? undefined} />
      {exchanges.length > 0 && (
        <button type="button" class="link new-conversation" onClick={clear}>
          New conversation
        </button>
      )}
      <div ref={list} class="stack">
        {exchanges.length === 0 && (
          <Empty title="Ask a question">The answer is written from passages of this index, and cites them.</Empty>
        )}
        {exchanges.map((exchange) => (
          <ExchangeView
            key={exchange.id}
            name={index.name}
            exchange={exchange}
            isLast={exchange === all.at(-1)}
            onRetry={() => void conversation.askLastAgain()}
          />
        ))}
      </div>
      <QuestionForm index={index} params={params} input={input} />
    </div>
  );
}

/** A shared link fills in its question, and does not send it: an answer may cost the operator money. */
function QuestionForm({
  index,
  params,
  input,
}: IndexViewProps & { readonly input: RefObject<HTMLInputElement | null> }): JSX.Element {
  const conversation = conversationWith(index.name);
  const exchanges = useShared(conversation.exchanges);
  const linked = params.get("q") ?? "";
  const [text, setText] = useDraft(
    exchanges.some(({ question, retrieved, state }) => question.text === linked && (retrieved || state === "asking"))
      ? ""
      : linked,
  );
  const [where, setWhere] = useDraft(params.get("where") ?? "");
  const [rerank, setRerank] = useState(params.has("rerank"));
  const isAsking = exchanges.at(-1)?.state === "asking";

  const ask = (): void => {
    if (text.trim() === "") return input.current!.focus();
    const question = {
      text: text.trim(),
      where: where.trim() || undefined,
      rerank,
      asOf: params.get("asOf") ?? undefined,
    };
    void conversation.ask(question);
    setText("");
    navigate(changedLink({ q: question.text, where: question.where, rerank: rerank ? 1 : undefined }));
  };
  const stop = (): void => {
    conversation.stop();
    input.current!.focus();
  };
  return (
    <Form label="Ask" class="card question-form" onSubmit={ask}>
      <div class="row">
        <input
          ref={input}
          type="text"
          aria-label="Question"
          placeholder={exchanges.length > 0 ? "Ask a follow-up" : "What would you like to know?"}
          autocomplete="off"
          enterkeyhint="send"
          value={text}
          onInput={({ currentTarget }) => setText(currentTarget.value)}
        />
        {isAsking && (
          <button type="button" onClick={stop}>
            Stop
          </button>
        )}
        <button type="submit" class="primary">
          Ask
        </button>
      </div>
      <div class="row top">
        <FilterEditor {...filterKnowledge(index)} value={where} error={exchanges.at(-1)?.error} onChange={setWhere} />
        <label class="check">
          <input type="checkbox" checked={rerank} onChange={() => setRerank(!rerank)} />
          Rerank
        </label>
      </div>
    </Form>
  );
}
