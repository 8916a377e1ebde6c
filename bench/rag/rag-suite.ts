import { Readable } from "node:stream";
import pLimit from "p-limit";
import type { Section } from "../../dist/bench/report/report.js";
import { mean, verdict } from "../../dist/bench/report/spread.js";
import { DocumentService } from "../../dist/engine/document-service.js";
import type { Engine } from "../../dist/engine/engine.js";
import type { RetrieveReply } from "../../dist/engine/rag-operations.js";
import { RagService } from "../../dist/engine/rag-service.js";
import type { IndexName } from "../../dist/vectors/root.js";
import { spaced } from "../datasets/collection.js";
import { NAME, openNodeWithModels } from "../node.js";
import type { SuiteContext } from "../suite.js";
import { type Library, loadLibraries } from "./libraries.js";

const QUESTIONS = 100;
/** The reranker is slow, so it gets fewer questions, and few candidates. */
const RERANKED = { questions: 30, rerank: { candidates: 10 } };
const PARALLEL_PUTS = 8;
const MAX_ADDED_PERCENT = 20;

interface Indexed extends Library {
  readonly at: IndexName;
}

/** What `retrieve` adds to a query, and how well it tells that nothing is relevant. */
export async function ragSuite(context: SuiteContext): Promise<Section[]> {
  const engine = await openNodeWithModels(context.scratch);
  try {
    const libraries: Indexed[] = [];
    for (const library of loadLibraries(context.queries ?? QUESTIONS, context.datasets)) {
      context.onProgress(`${library.name}: indexing`);
      libraries.push(await index(engine, library, { ...NAME, index: `library-${libraries.length}` }));
    }
    const costs = [];
    const judgments = [];
    for (const library of libraries) {
      context.onProgress(`${library.name}: retrieving`);
      costs.push(await measureCost(engine, library, context.passes));
      judgments.push(await measureJudgment(new RagService(engine), library, libraries));
    }
    return [sectionOf(costs, judgments)];
  } finally {
    await engine.close();
  }
}

async function index(engine: Engine, library: Library, at: IndexName): Promise<Indexed> {
  const documents = new DocumentService(engine);
  await documents.prepareDocuments(at);
  await pLimit(PARALLEL_PUTS).map(library.documents, ({ key, text }) => {
    const bytes = Buffer.from(text);
    return documents.putDocument({ ...at, source: key, size: bytes.length, read: () => Readable.from([bytes]) });
  });
  await engine.optimize(at);
  return { ...library, at };
}

/** The two take turns on each question, and at going first. The first pass only warms up. */
async function measureCost(engine: Engine, { name, at, questions }: Indexed, passes: number) {
  const rag = new RagService(engine);
  const query = { ms: new Array<number>(), run: (text: string) => engine.query({ ...at, text }) };
  const retrieve = { ms: new Array<number>(), run: (text: string) => rag.retrieve({ ...at, text }) };
  for (let pass = 0; pass <= passes; pass++) {
    for (const [number, text] of questions.entries()) {
      for (const { ms, run } of (pass + number) % 2 ? [query, retrieve] : [retrieve, query]) {
        const startMs = performance.now();
        await run(text);
        if (pass > 0) ms.push(performance.now() - startMs);
      }
    }
  }
  const { rows } = await engine.status(at);
  const [queryMs, retrieveMs] = [mean(query.ms), mean(retrieve.ms)];
  return { name, rows, queryMs, retrieveMs, addedPercent: 100 * (retrieveMs / queryMs - 1) };
}

async function measureJudgment(rag: RagService, library: Indexed, all: readonly Library[]) {
  const foreign = all.flatMap((other) => (other === library ? [] : other.questions));
  const judge = async (questions: readonly string[], options: object) => {
    const replies: RetrieveReply[] = [];
    for (const text of questions) replies.push(await rag.retrieve({ ...library.at, text, ...options }));
    const bests = replies.map(({ relevance }) => relevance!.best);
    const percent = 100 * mean(replies.map(({ relevant }) => Number(relevant)));
    return { percent, bests };
  };
  const { questions: few, rerank } = RERANKED;
  return {
    name: library.name,
    judged: [
      await judge(library.questions, {}),
      await judge(foreign, {}),
      await judge(spaced(library.questions, few), { rerank }),
      await judge(spaced(foreign, few), { rerank }),
    ],
  };
}

function sectionOf(
  costs: readonly Awaited<ReturnType<typeof measureCost>>[],
  judgments: readonly Awaited<ReturnType<typeof measureJudgment>>[],
): Section {
  return {
    id: "rag",
    title: "Retrieval for RAG",
    method: [
      "Both embed the question and run a hybrid search for ten chunks, in one process. The indexes are small, so the search is cheap.",
      "A foreign question is one of the other two collections'.",
    ],
    charts: [],
    tables: [
      {
        title: "Mean time",
        columns: ["Collection", "Chunks", "Query, ms", "Retrieve, ms", "Added, %"],
        rows: costs.map(({ name, rows, queryMs, retrieveMs, addedPercent }) => [
          name,
          rows,
          queryMs,
          retrieveMs,
          addedPercent,
        ]),
      },
      {
        title: "Questions for which something is called relevant, in percent",
        columns: ["Collection", "Its own", "Foreign", "Its own, reranked", "Foreign, reranked"],
        rows: judgments.map(({ name, judged }) => [name, ...judged.map(({ percent }) => percent)]),
      },
    ],
    verdicts: costs.map(({ name, addedPercent }) =>
      verdict(`${name}: retrieve adds under ${MAX_ADDED_PERCENT}%`, addedPercent, (added) => added < MAX_ADDED_PERCENT),
    ),
    data: { costs, judgments },
  };
}
