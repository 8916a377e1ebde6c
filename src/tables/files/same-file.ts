import type { ListedFile } from "./file-system.js";

/** Whether a file is as it was. A listing may give its time in milliseconds, where S3's HEAD gives seconds. */
export function isSameFile(a: ListedFile | undefined, b: ListedFile): boolean {
  const secondOf = ({ modifiedAtMs = 0 }: ListedFile): number => Math.floor(modifiedAtMs / 1000);
  const isCoarse = ({ modifiedAtMs = 0 }: ListedFile): boolean => modifiedAtMs % 1000 === 0;
  if (a?.sizeBytes !== b.sizeBytes) return false;
  return isCoarse(a) || isCoarse(b) ? secondOf(a) === secondOf(b) : a.modifiedAtMs === b.modifiedAtMs;
}
