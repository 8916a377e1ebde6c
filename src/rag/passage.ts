import type { Metadata } from "../vectors/row.js";

/** A stretch of one document, made of one chunk or of several neighbours; or the text of a row that is no chunk. */
export interface Passage {
  /** From 1, the best first. An answer cites it as `[number]`. */
  readonly number: number;
  readonly text: string;
  /** The document's name, or the row's key. */
  readonly source: string;
  /** Where the document lies: a bucket's name, or the URL of a folder. A row that is no chunk has none. */
  readonly origin?: string;
  readonly version?: string;
  readonly title?: string;
  /** The headings that it begins under. */
  readonly heading?: string;
  /** From 1. A passage never spans two pages. */
  readonly page?: number;
  /** Its place in the document's extracted text, or in the row's, in UTF-16 code units. The end is not part of it. */
  readonly startOffset: number;
  readonly endOffset: number;
  /** Of its rows, in the order of the text. */
  readonly keys: readonly string[];
  /** That of its best row: BM25's, the fused one or the reranker's. Higher is better. */
  readonly score?: number;
  /** The cosine of its nearest row to the question. Present if the search had a vector, and the vectors' cosine is known. */
  readonly similarity?: number;
  /** An estimate, which leans to too many. */
  readonly tokens: number;
  /** Present if its end was cut off to fit the budget. */
  readonly truncated?: true;
  /** The other fields of its best row. */
  readonly metadata: Metadata;
}

/** A passage that a sentence of an answer cites. */
export interface Citation {
  readonly number: number;
  /** The sentence of the answer that it stands for, in UTF-16 code units. */
  readonly startOffset: number;
  readonly endOffset: number;
  /** Whether the passages that the sentence cites have half its words and all its numbers. It is no proof. */
  readonly supported: boolean;
  /** The sentence of the passage that is most like it. */
  readonly quote?: string;
}
