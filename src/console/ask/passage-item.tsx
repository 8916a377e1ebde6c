import type { JSX } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import type { Passage } from "../../rag/passage.js";
import type { IndexName } from "../../vectors/root.js";
import { PlaceHeading } from "../indexes/place-heading.js";
import { sourceLink } from "../indexes/place.js";
import { Excerpt } from "../search/excerpt.js";
import { type Span, spansOfQuery } from "../search/highlights.js";
import type { Question } from "./conversation.js";

/** The citation that the user followed last. Each press makes a new one. */
export interface Followed {
  readonly number: number;
  readonly quote?: string;
}

interface Props {
  readonly name: IndexName;
  readonly question: Question;
  readonly passage: Passage;
  /** Present if it leads here. */
  readonly followed?: Followed;
}

export function PassageItem({ name, question, passage, followed }: Props): JSX.Element {
  const { text, number } = passage;
  const item = useRef<HTMLLIElement>(null);
  useLayoutEffect(() => {
    if (!followed) return;
    item.current!.closest("details")!.open = true;
    item.current!.focus({ preventScroll: true });
    item.current!.scrollIntoView({ block: "nearest" });
  }, [followed]);

  const spans = useMemo((): Span[] => {
    const at = followed?.quote === undefined ? -1 : text.indexOf(followed.quote);
    return at < 0 ? spansOfQuery(text, question.text) : [[at, at + followed!.quote!.length]];
  }, [text, followed]);
  return (
    <li ref={item} class={followed ? "hit passage followed" : "hit passage"} tabIndex={-1}>
      <span class="citation">{number}</span>
      <PlaceHeading place={passage} link={sourceLink(name, passage, question.asOf)} />
      <Excerpt text={text} spans={spans} />
    </li>
  );
}
