import { v7 } from "uuid";
import { randomBelow } from "./random.js";
import type { Runtime } from "./runtime.js";

/** A version 7 UUID. It begins with its creation time, so cleanup can tell an object's age from its name. */
export function newId({ clock, random }: Runtime): string {
  return v7({
    msecs: Math.floor(clock.now()),
    random: Uint8Array.from({ length: 16 }, () => randomBelow(random, 256)),
  });
}

const ID_PATTERN = /[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}/g;

/** The ids in a name, in order. */
export function idsIn(name: string): string[] {
  return name.match(ID_PATTERN) ?? [];
}

export function creationTimeOf(id: string): number {
  return Number.parseInt(id.slice(0, 8) + id.slice(9, 13), 16);
}
