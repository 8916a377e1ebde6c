import type { IndexRef } from "../root.js";

const keyOf = ({ index, successor }: IndexRef): string => (successor ? `${index} ${successor}` : index);

/** A map by the name of an index. Every query looks into one, so a look-up builds no string. */
export class NameMap<T> {
  size = 0;
  private readonly buckets = new Map<string, Map<string, T>>();

  get(name: IndexRef): T | undefined {
    return this.buckets.get(name.bucket)?.get(keyOf(name));
  }

  set(name: IndexRef, value: T): void {
    const bucket = this.buckets.get(name.bucket) ?? new Map<string, T>();
    this.buckets.set(name.bucket, bucket);
    if (!bucket.has(keyOf(name))) this.size++;
    bucket.set(keyOf(name), value);
  }

  delete(name: IndexRef): void {
    const bucket = this.buckets.get(name.bucket);
    if (!bucket?.delete(keyOf(name))) return;
    this.size--;
    if (bucket.size === 0) this.buckets.delete(name.bucket);
  }

  values(): T[] {
    const values: T[] = [];
    for (const bucket of this.buckets.values()) for (const value of bucket.values()) values.push(value);
    return values;
  }
}
