export interface ChatMessage {
  readonly role: "system" | "user" | "assistant";
  readonly content: string;
}

export interface ChatRequest {
  readonly messages: readonly ChatMessage[];
  readonly maxTokens?: number;
  readonly temperature?: number;
}

/** What one event of a reply adds. Each part is absent from most. */
export interface ChatDelta {
  readonly text?: string;
  /** As the endpoint names it. */
  readonly model?: string;
  /** "stop", "length" and "content_filter" are common. */
  readonly finishReason?: string;
  readonly usage?: { readonly promptTokens: number; readonly answerTokens: number };
}

export interface ChatModel {
  /** Ends only if the reply is whole. Fails with a SeracError or the signal's reason. Leaving the loop hangs up. */
  reply(request: ChatRequest, signal?: AbortSignal): AsyncIterable<ChatDelta>;
}
