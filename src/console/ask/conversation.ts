// The questions that were put to an index. They last while the user follows a citation and comes back.
import type { AnswerRequest, Conclusion, RetrieveReply, Turn } from "../../engine/rag-operations.js";
import type { IndexName } from "../../vectors/root.js";
import { Shared } from "../loading/shared.js";
import { serac } from "../serac.js";

export type Question = Pick<AnswerRequest, "text" | "where" | "rerank"> & { readonly asOf?: string };

export interface Exchange {
  readonly id: number;
  readonly question: Question;
  readonly state: "asking" | "stopped" | "ended";
  readonly retrieved?: RetrieveReply;
  /** As far as it has been written. */
  readonly answer: string;
  readonly conclusion?: Conclusion;
  /** Of the request. A failure of the chat model is a conclusion. */
  readonly error?: unknown;
}

const REMEMBERED_EXCHANGES = 10;

export class Conversation {
  readonly exchanges = new Shared<readonly Exchange[]>([]);
  private controller = new AbortController();
  private asked = 0;

  constructor(private readonly name: IndexName) {}

  /** It takes the place of a last question that got nowhere. */
  async ask(question: Question): Promise<void> {
    this.stop();
    const { signal } = (this.controller = new AbortController());
    const earlier = this.exchanges.value.filter(({ retrieved }) => retrieved);
    const history = earlier.slice(-REMEMBERED_EXCHANGES).flatMap(turnsOf);
    let answer = "";
    this.exchanges.set([...earlier, { id: this.asked++, question, state: "asking", answer }]);
    try {
      for await (const event of serac.streamAnswer({ ...this.name, ...question, history }, { signal })) {
        if (signal.aborted) return;
        if (event.type === "passages") this.changeLast({ retrieved: event });
        else if (event.type === "text") this.changeLast({ answer: (answer += event.text) });
        else this.changeLast({ state: "ended", answer: event.answer, conclusion: event });
      }
    } catch (error) {
      if (!signal.aborted) this.changeLast({ state: "ended", error });
    }
  }

  askLastAgain(): Promise<void> {
    const { question } = this.exchanges.value.at(-1)!;
    this.exchanges.set(this.exchanges.value.slice(0, -1));
    return this.ask(question);
  }

  stop(): void {
    this.controller.abort();
    if (this.exchanges.value.at(-1)?.state === "asking") this.changeLast({ state: "stopped" });
  }

  clear(): void {
    this.stop();
    this.exchanges.set([]);
  }

  private changeLast(change: Partial<Exchange>): void {
    const all = this.exchanges.value;
    this.exchanges.set(all.with(-1, { ...all.at(-1)!, ...change }));
  }
}

/** A question about something else would only lead the next search astray. */
function turnsOf({ question, answer, retrieved }: Exchange): Turn[] {
  if (!retrieved?.relevant) return [];
  const asked = { role: "user", content: question.text } as const;
  return answer === "" ? [asked] : [asked, { role: "assistant", content: answer }];
}

const byIndex = new Map<string, Conversation>();

export function conversationWith(name: IndexName): Conversation {
  const key = `${name.bucket}/${name.index}`;
  if (!byIndex.has(key)) byIndex.set(key, new Conversation(name));
  return byIndex.get(key)!;
}
