import type { ComponentChild, JSX } from "preact";
import type { Citation } from "../../rag/passage.js";

interface Props {
  readonly answer: string;
  /** Undefined until they have been checked. */
  readonly citations?: readonly Citation[];
  readonly passageCount: number;
  onFollow(number: number, quote: string | undefined): void;
}

/** Code, bold text and citations. All other Markdown stays text, so no answer can make a link or load an image. */
const MARKUP = /(`{1,3})([^`]+)\1|\*\*([^*[\n]+)\*\*|\[(\d{1,3})\]/g;

/** A citation tells where its sentence is, and a mark stands in that sentence or beside it. */
function citationAt(citations: readonly Citation[], number: number, start: number, end: number): Citation | undefined {
  const gap = ({ startOffset, endOffset }: Citation): number => Math.max(0, startOffset - end, start - endOffset);
  return citations.filter((each) => each.number === number).sort((a, b) => gap(a) - gap(b))[0];
}

export function AnswerText({ answer, citations, passageCount, onFollow }: Props): JSX.Element {
  const markOf = (number: number, start: number, text: string): ComponentChild => {
    const citation = citations && citationAt(citations, number, start, start + text.length);
    if (citations ? !citation : number < 1 || number > passageCount) return text;
    const isDoubtful = citation?.supported === false;
    const label = `Passage ${number}${isDoubtful ? ", which does not say this" : ""}`;
    return (
      <button
        type="button"
        class={isDoubtful ? "citation doubtful" : "citation"}
        aria-label={label}
        title={label}
        onClick={() => onFollow(number, citation?.quote)}
      >
        {number}
        {isDoubtful && "?"}
      </button>
    );
  };

  const pieces: ComponentChild[] = [];
  let at = 0;
  for (const { 0: text, 2: code, 3: bold, 4: number, index } of answer.matchAll(MARKUP)) {
    const piece = code ? <code>{code}</code> : bold ? <strong>{bold}</strong> : markOf(Number(number), index, text);
    pieces.push(answer.slice(at, index), piece);
    at = index + text.length;
  }
  return (
    <p class="stored-text answer">
      {pieces}
      {answer.slice(at)}
    </p>
  );
}
