/** Values that no request expects, as JSON. */
export const ODD_JSON = [
  "null",
  "true",
  "-1",
  "1e999",
  "18446744073709551616",
  '""',
  '"\\ud800"',
  '"\\u0000"',
  "[]",
  "[null]",
];
ODD_JSON.push("{}", '{"__proto__":{"toString":1}}', `${"[".repeat(20_000)}${"]".repeat(20_000)}`);

/** The value as JSON, once for each place in it, with that place replaced. */
export function replacements(value: unknown, json: string): string[] {
  const places: unknown[] = [];
  JSON.stringify(value, (_, item) => (places.push(item), item));
  return places.map((_, place) => {
    let at = 0;
    return JSON.stringify(value, (_, item) => (at++ === place ? "@" : item)).replace('"@"', () => json);
  });
}
