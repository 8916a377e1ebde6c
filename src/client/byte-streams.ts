import type { Download } from "./serac.js";

/** Safari cannot iterate a stream. Leaving the loop cancels it. */
export async function* chunksOf(stream: ReadableStream<Uint8Array> | null): AsyncGenerator<Uint8Array> {
  if (!stream) return;
  const reader = stream.getReader();
  try {
    for (let next; !(next = await reader.read()).done;) yield next.value;
  } finally {
    // A stream that has failed says so again.
    reader.cancel().catch(() => {});
  }
}

export async function bytesOf(chunks: AsyncIterable<Uint8Array>): Promise<Uint8Array<ArrayBuffer>> {
  const all: Uint8Array[] = [];
  for await (const chunk of chunks) all.push(chunk);
  const bytes = new Uint8Array(all.reduce((sum, { length }) => sum + length, 0));
  all.reduce((at, chunk) => (bytes.set(chunk, at), at + chunk.length), 0);
  return bytes;
}

export async function textOf(chunks: AsyncIterable<Uint8Array>): Promise<string> {
  return new TextDecoder().decode(await bytesOf(chunks));
}

/** `take` gives the bytes, and throws when it is called again. */
export function downloadOf(take: () => AsyncIterable<Uint8Array>, contentType: string): Download {
  return {
    contentType,
    body: { [Symbol.asyncIterator]: () => take()[Symbol.asyncIterator]() },
    bytes: async () => bytesOf(take()),
    text: async () => textOf(take()),
    blob: async () => new Blob([await bytesOf(take())], { type: contentType }),
  };
}
