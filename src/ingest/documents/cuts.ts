import type { Chunking } from "./document.js";
import type { Piece } from "./pieces.js";

/** Pieces are held until they would fill this many chunks. */
const PLANNED_CHUNKS = 128;
/** The last few chunks of a plan depend on where it stops, so they are planned again with what follows. */
const REPLANNED_CHUNKS = 32;
/** A cut that leaves less than this share of a chunk at either end of a run costs more. */
const STUB_SHARE = 0.3;
const STUB_PENALTY = 4;

/**
 * Groups pieces into chunks, leaving room for overlap in all but the first. Of all the ways to do so, it takes the
 * one whose cuts cost least in sum. Every cut costs something, so chunks come out full; and a cut's cost comes from the
 * text around it, not from its position, so the cheapest ways through two versions of a text meet again soon after an
 * edit. Filling each chunk in turn would move every cut that follows the edit.
 */
export function* groupPieces(pieces: Iterable<Piece>, chunking: Chunking): Generator<Piece[]> {
  const room = chunking.chunkSize - chunking.chunkOverlap;
  let held: Piece[] = [];
  let [weight, opens] = [0, true];
  for (const piece of pieces) {
    if (piece.apart) {
      yield* cheapestGroups(held, chunking, opens, true);
      [held, weight, opens] = [[], 0, true];
    }
    held.push(piece);
    weight += Math.min(piece.weight, room);
    if (weight < PLANNED_CHUNKS * room) continue;
    const groups = cheapestGroups(held, chunking, opens, false);
    held = groups.splice(-REPLANNED_CHUNKS).flat();
    [weight, opens] = [held.reduce((sum, kept) => sum + Math.min(kept.weight, room), 0), false];
    yield* groups;
  }
  yield* cheapestGroups(held, chunking, opens, true);
}

/** A shortest path over the cuts, where cut `i` lies before piece `i`. A piece can always be a group alone. */
function cheapestGroups(pieces: readonly Piece[], chunking: Chunking, opens: boolean, closes: boolean): Piece[][] {
  const { chunkSize, chunkOverlap } = chunking;
  const before = [0];
  for (const { weight } of pieces) before.push(before.at(-1)! + weight);
  const [total, stub] = [before.at(-1)!, STUB_SHARE * chunkSize];
  const sums = new Float64Array(before.length);
  const previous = new Uint32Array(before.length);
  // The cuts within reach, from `head` on, in rising order of their sums: a sliding minimum.
  const reachable = [0];
  let head = 0;
  for (let cut = 1; cut <= pieces.length; cut++) {
    const weight = before[cut]!;
    while (reachable[head]! < cut - 1 && weight - before[reachable[head]!]! > chunkSize - chunkOverlap) head++;
    previous[cut] = opens && weight <= chunkSize ? 0 : reachable[head]!;
    const leavesStub = (opens && weight < stub) || (closes && total - weight < stub);
    sums[cut] = sums[previous[cut]!]! + (pieces[cut]?.cost ?? 0) * (leavesStub ? STUB_PENALTY : 1);
    while (reachable.length > head && sums[reachable.at(-1)!]! >= sums[cut]!) reachable.pop();
    reachable.push(cut);
  }
  const groups: Piece[][] = [];
  for (let cut = pieces.length; cut > 0; cut = previous[cut]!) groups.push(pieces.slice(previous[cut], cut));
  return groups.reverse();
}
