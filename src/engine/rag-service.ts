import { invariant } from "../base/errors.js";
import type { Engine } from "./engine.js";
import { answerEvents } from "./rag-answer.js";
import type {
  AnswerEvent,
  AnswerReply,
  AnswerRequest,
  CallOptions,
  RagOperations,
  RetrieveReply,
  RetrieveRequest,
  SourceReply,
  SourceRequest,
} from "./rag-operations.js";
import { retrieve } from "./rag-retrieve.js";
import { readSource } from "./rag-source.js";

/** Retrieval and answers on an engine in this process. */
export class RagService implements RagOperations {
  constructor(private readonly engine: Engine) {}

  async retrieve(request: RetrieveRequest): Promise<RetrieveReply> {
    return (await retrieve(this.engine, request)).reply;
  }

  async answer(request: AnswerRequest, options?: CallOptions): Promise<AnswerReply> {
    let retrieved: RetrieveReply | undefined;
    for await (const event of this.streamAnswer(request, options)) {
      if (event.type === "passages") retrieved = withoutType(event);
      if (event.type !== "done" || !retrieved) continue;
      const warnings = [...(retrieved.warnings ?? []), ...(event.warnings ?? [])];
      return { ...withoutType(event), ...retrieved, ...(warnings.length > 0 && { warnings }) };
    }
    invariant(false, "an answer has its passages and an end");
  }

  streamAnswer(request: AnswerRequest, { signal }: CallOptions = {}): AsyncIterable<AnswerEvent> {
    return answerEvents(this.engine, request, signal);
  }

  readSource(request: SourceRequest): Promise<SourceReply> {
    return readSource(this.engine, request);
  }
}

function withoutType<Event extends AnswerEvent>({ type: _, ...rest }: Event): Omit<Event, "type"> {
  return rest;
}
