const CHUNK_KEYS = 4096;

/** A long list of keys, with no object for each. */
export class PackedKeys {
  private readonly chunks: { readonly bytes: Buffer; readonly ends: Uint32Array }[] = [];
  private loose: string[] = [];

  get length(): number {
    return this.chunks.length * CHUNK_KEYS + this.loose.length;
  }

  push(key: string): void {
    if (this.loose.push(key) < CHUNK_KEYS) return;
    let end = 0;
    const ends = Uint32Array.from(this.loose, (each) => (end += Buffer.byteLength(each)));
    this.chunks.push({ bytes: Buffer.from(this.loose.join("")), ends });
    this.loose = [];
  }

  at(place: number): string {
    const chunk = this.chunks[Math.floor(place / CHUNK_KEYS)];
    const within = place % CHUNK_KEYS;
    return chunk ? chunk.bytes.toString("utf8", chunk.ends[within - 1] ?? 0, chunk.ends[within]) : this.loose[within]!;
  }
}

/** Keys by the hashes of their rows' texts: an open-addressed table, since a Map of millions takes five times the RAM. */
export class KeysByText {
  private readonly keys = new PackedKeys();
  private hashes = new Float64Array(16);
  /** One more than the key's place, or 0 where there is none. */
  private places = new Uint32Array(16);

  /** The first key of a hash stays. */
  add(hash: number, key: string): void {
    if (this.keys.length * 3 > this.places.length * 2) this.grow();
    const cell = this.cellOf(hash);
    if (this.places[cell] !== 0) return;
    this.keys.push(key);
    this.hashes[cell] = hash;
    this.places[cell] = this.keys.length;
  }

  find(hash: number): string | undefined {
    const place = this.places[this.cellOf(hash)]!;
    return place === 0 ? undefined : this.keys.at(place - 1);
  }

  private cellOf(hash: number): number {
    const mask = this.places.length - 1;
    let cell = hash & mask;
    while (this.places[cell] !== 0 && this.hashes[cell] !== hash) cell = (cell + 1) & mask;
    return cell;
  }

  private grow(): void {
    const { hashes, places } = this;
    this.hashes = new Float64Array(places.length * 2);
    this.places = new Uint32Array(places.length * 2);
    places.forEach((place, from) => {
      if (place === 0) return;
      const cell = this.cellOf(hashes[from]!);
      this.hashes[cell] = hashes[from]!;
      this.places[cell] = place;
    });
  }
}
