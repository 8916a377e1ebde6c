import { MIB } from "../../base/bytes.js";
import type { FileTask, RowBatch } from "../../tables/pinned-table.js";

const MAX_OPEN_FILES = 16;
/** Of the files that wait behind the one in hand. Only the first batch of each is held. */
const MAX_WAITING_BYTES = 32 * MIB;

interface Opened<Task> {
  readonly task: Task;
  readonly batches: AsyncIterator<RowBatch>;
  readonly first: Promise<IteratorResult<RowBatch>>;
}

/**
 * The batches of the files, in order, with the waits for small files overlapped. It looks one file further ahead with
 * each that it finishes, so a reader that stops early has caused little waste. No read outlasts it.
 */
export async function* readAhead<Task extends FileTask>(
  tasks: readonly Task[],
  read: (task: Task) => AsyncIterable<RowBatch>,
  openAtFirst: number,
): AsyncGenerator<{ task: Task; batch: RowBatch }> {
  const open: Opened<Task>[] = [];
  const hasRoomFor = (task: Task, finished: number): boolean =>
    open.length === 0 ||
    (open.length < Math.min(MAX_OPEN_FILES, openAtFirst + finished) &&
      open.slice(1).reduce((bytes, { task }) => bytes + task.sizeBytes, task.sizeBytes) <= MAX_WAITING_BYTES);
  try {
    for (let finished = 0; finished < tasks.length; finished++) {
      for (let task; (task = tasks[finished + open.length]) && hasRoomFor(task, finished);) {
        const batches = read(task)[Symbol.asyncIterator]();
        const first = batches.next();
        // A failure is reported when its file's turn comes.
        first.catch(() => undefined);
        open.push({ task, batches, first });
      }
      const { task, batches, first } = open[0]!;
      for (let step = await first; !step.done; step = await batches.next()) yield { task, batch: step.value };
      open.shift();
    }
  } finally {
    await Promise.allSettled(open.map(({ batches, first }) => first.then(() => batches.return?.())));
  }
}
