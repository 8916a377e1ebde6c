const UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];

/** Such as "512 B" or "1.5 MiB". */
export function sizeText(bytes: number): string {
  const power = UNITS.findLastIndex((_, power) => power === 0 || bytes >= 1024 ** power);
  return `${(bytes / 1024 ** power).toFixed(power === 0 ? 0 : 1)} ${UNITS[power]}`;
}
