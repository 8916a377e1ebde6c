/** A `[number]` that names a passage, and its place in the answer. */
export interface Mark {
  readonly number: number;
  readonly start: number;
  readonly end: number;
}

const NUMBER = String.raw`(?:(?:passage|source)s? ?|\^)?[1-9]\d{0,2}`;
/** `[2]`, and what models write in its place: `[1, 3]`, `[1-3]`, `[^2]`, `[Passage 2]`, `【2】`. */
const MARK = String.raw`( ?)[\[【](${NUMBER}(?:(?:[,;] ?|[-–])${NUMBER}){0,19})[\]】]`;
const TOKEN = new RegExp(String.raw`\x60+|\n|${MARK}`, "gi");
/** What the next piece may make into a token. */
const OPEN_END = /(?: ?[[【][\w ,;^–-]{0,400}| |`{1,400})$/;
const FENCE_LENGTH = 3;
const MAX_RANGE = 20;
/** A model that miscounts is a little off. A list that goes further past the last passage is data. */
const MAX_MISCOUNT = 10;

/**
 * Reads an answer as it is written, and lets through only the citations that name a passage, each as `[number]`.
 * Brackets in code are not citations. The result does not depend on how the answer is cut into pieces.
 */
export class CitationMarks {
  /** All that was let through. */
  text = "";
  readonly marks: Mark[] = [];
  /** The numbers that were taken out. */
  readonly unknown = new Set<number>();
  private held = "";
  /** The length of the run of backticks that opened the code which is under way. */
  private openCode = 0;
  private lastCharacter = "";

  constructor(private readonly passageCount: number) {}

  /** Gives what can be shown now. */
  push(piece: string): string {
    const pending = this.held + piece;
    const openAt = OPEN_END.exec(pending)?.index ?? pending.length;
    this.held = pending.slice(openAt);
    return this.read(pending.slice(0, openAt));
  }

  /** Gives what was held back. */
  end(): string {
    const { held } = this;
    this.held = "";
    return this.read(held);
  }

  private read(written: string): string {
    let shown = "";
    let readTo = 0;
    for (const { 0: token, 1: space, 2: list, index } of written.matchAll(TOKEN)) {
      shown += written.slice(readTo, index);
      readTo = index + token.length;
      if (list === undefined) this.followCode(token);
      const isAttached = space === "" && /[\w[]/.test(written[index - 1] ?? this.lastCharacter);
      const numbers = list === undefined || this.openCode > 0 ? undefined : this.citedIn(list, isAttached);
      if (numbers?.length) shown += space;
      for (const number of numbers ?? []) {
        const start = this.text.length + shown.length;
        shown += `[${number}]`;
        this.marks.push({ number, start, end: this.text.length + shown.length });
      }
      if (!numbers) shown += token;
    }
    shown += written.slice(readTo);
    this.text += shown;
    this.lastCharacter = written.at(-1) ?? this.lastCharacter;
    return shown;
  }

  private followCode(token: string): void {
    if (token === "\n") this.openCode = this.openCode < FENCE_LENGTH ? 0 : this.openCode;
    else if (this.openCode === 0) this.openCode = token.length;
    else if (this.openCode === token.length) this.openCode = 0;
  }

  /** Undefined if the brackets are something else, such as `rows[12]`, `x[1, 2]` or `[1, 100]`. */
  private citedIn(list: string, isAttached: boolean): number[] | undefined {
    const numbers = new Set<number>();
    for (const item of list.split(/[,;]/)) {
      const [first = 0, last = first] = item.match(/\d+/g)!.map(Number);
      if (last < first || last - first > MAX_RANGE) return undefined;
      for (let number = first; number <= last; number++) numbers.add(number);
    }
    const unknown = [...numbers].filter((number) => number > this.passageCount);
    const isFarOff = unknown.some((number) => number > this.passageCount + MAX_MISCOUNT);
    if (numbers.size > 1 ? isAttached || isFarOff : isAttached && unknown.length > 0) return undefined;
    for (const number of unknown) this.unknown.add(number);
    return [...numbers].filter((number) => number <= this.passageCount);
  }
}
