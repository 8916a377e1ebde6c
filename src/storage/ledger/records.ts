/** The records of one kind. `Value` must come back from JSON as it went in, apart from undefined properties. */
export interface Section<Value> {
  readonly prefix: string;
  /** Never set: it only carries the type. */
  readonly value?: Value;
}

/** `name` is stored, and holds no slash. */
export function section<Value>(name: string): Section<Value> {
  return { prefix: `${name}/` };
}

export interface ScanOptions {
  readonly prefix?: string;
  /** Start after this key. */
  readonly after?: string;
}

/** A ledger at one point of its log. A key is any valid Unicode text, the empty one too. */
export interface Records {
  get<Value>(section: Section<Value>, key: string): Promise<Value | undefined>;
  /** In the byte order of the keys' UTF-8. It reads little more than the caller takes, so leave it early at will. */
  scan<Value>(section: Section<Value>, options?: ScanOptions): AsyncGenerator<[key: string, value: Value]>;
}

/** Its reads see its own writes, apart from those made during a scan, which that scan does not see. */
export interface Transaction extends Records {
  put<Value>(section: Section<Value>, key: string, value: Value): void;
  delete(section: Section<unknown>, key: string): void;
}
