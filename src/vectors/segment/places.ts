/**
 * A segment numbers its rows in cluster order. Its files hold them by partition, so there a row has another number,
 * its place. Without partitions the two are the same.
 */
export class Places {
  readonly memoryBytes: number;
  private readonly places: Uint32Array | undefined;
  private readonly rows: Uint32Array | undefined;

  /** `places` has one for each row. */
  constructor(places: Uint32Array | undefined) {
    const rows = places && new Uint32Array(places.length);
    places?.forEach((place, row) => (rows![place] = row));
    this.places = places;
    this.rows = rows;
    this.memoryBytes = rows?.byteLength ?? 0;
  }

  placeOf(row: number): number {
    return this.places ? this.places[row]! : row;
  }

  rowAt(place: number): number {
    return this.rows ? this.rows[place]! : place;
  }
}
