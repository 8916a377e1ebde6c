import { parseDecimalType } from "../decimal.js";

const WIDER = new Map(
  Object.entries({
    byte: ["short", "integer", "long", "double"],
    short: ["integer", "long", "double"],
    integer: ["long", "double"],
    float: ["double"],
    date: ["timestamp_ntz"],
  }),
);

/** The narrowest decimal that each integer type may become. */
const AS_DECIMAL = new Map(
  Object.entries({ byte: "decimal(10,0)", short: "decimal(10,0)", integer: "decimal(10,0)", long: "decimal(20,0)" }),
);

/** Whether the protocol allows the change, between types as Delta names them. */
export function isWidening(from: string, to: string): boolean {
  if (from === to || from === "void" || WIDER.get(from)?.includes(to)) return true;
  const [narrow, wide] = [parseDecimalType(AS_DECIMAL.get(from) ?? from), parseDecimalType(to)];
  if (!narrow || !wide) return false;
  return wide.scale >= narrow.scale && wide.precision - narrow.precision >= wide.scale - narrow.scale;
}
