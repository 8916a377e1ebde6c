import { stat } from "node:fs/promises";
import type { ModelFiles } from "./catalog.js";

type Find = () => Promise<ModelFiles<string>>;

/**
 * Finding a model's files can mean hashing or downloading them. The function returned shares that among concurrent
 * callers, and repeats it only when a file has been changed or deleted since.
 */
export function untilChanged(find: Find, known?: { files: ModelFiles<string>; stamp: string }): Find {
  let finding: ReturnType<Find> | undefined;
  const refresh: Find = async () => {
    if (known && known.stamp === (await stampOf(known.files))) return known.files;
    const files = await find();
    known = { files, stamp: await stampOf(files) };
    return files;
  };
  return () => (finding ??= refresh().finally(() => (finding = undefined)));
}

/** Changes when one of the files is written, replaced or deleted. */
export async function stampOf({ tokenizer, tokenizerConfig, weights }: ModelFiles<string>): Promise<string> {
  const stamps = [tokenizer, tokenizerConfig, weights].map((path) =>
    stat(path).then(
      ({ ino, size, ctimeMs }) => [ino, size, ctimeMs],
      // Equal to no other stamp, so that a missing file is always looked for.
      () => process.hrtime.bigint(),
    ),
  );
  return (await Promise.all(stamps)).join();
}
