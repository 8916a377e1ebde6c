import type { MaybePromise } from "../base/maybe-promise.js";

/** Queries choose the names, so the oldest is forgotten past this many. */
const MAX_NAMES = 64;

interface Cover<T> {
  /** Where each stretch begins, and where the last one ends. */
  bounds: readonly number[];
  built: readonly T[];
  growing?: Promise<void>;
}

/**
 * Structures that cannot be changed, built over rows that are only added to: one for each name and stretch of rows. A
 * new stretch takes in the earlier ones that are not much longer, so they stay few and a row is worked on few times.
 */
export class Stretches<T> {
  private readonly covers = new Map<string, Cover<T>>();

  /** Those of at least the first `rowCount` rows. */
  cover(name: string, rowCount: number, build: (from: number, to: number) => Promise<T>): MaybePromise<readonly T[]> {
    let cover = this.covers.get(name);
    if (!cover) {
      if (this.covers.size === MAX_NAMES) this.covers.delete(this.covers.keys().next().value!);
      this.covers.set(name, (cover = { bounds: [0], built: [] }));
    }
    return cover.bounds.at(-1)! >= rowCount ? cover.built : reach(cover, rowCount, build);
  }
}

/** One build at a time, so that queries which arrive together share it. */
async function reach<T>(
  cover: Cover<T>,
  rowCount: number,
  build: (from: number, to: number) => Promise<T>,
): Promise<readonly T[]> {
  while (cover.bounds.at(-1)! < rowCount)
    await (cover.growing ??= grow(cover, rowCount, build).finally(() => (cover.growing = undefined)));
  return cover.built;
}

async function grow<T>(cover: Cover<T>, to: number, build: (from: number, to: number) => Promise<T>): Promise<void> {
  const { bounds, built } = cover;
  let kept = built.length;
  while (kept > 0 && bounds[kept]! - bounds[kept - 1]! <= 2 * (to - bounds[kept]!)) kept--;
  cover.built = [...built.slice(0, kept), await build(bounds[kept]!, to)];
  cover.bounds = [...bounds.slice(0, kept + 1), to];
}
