import { printable } from "../../base/printable.js";

/** A whole key or token, up to where its secret begins, and the rest. People paste one where a name belongs. */
const BEARER = /(serac_S[KT][A-Z2-7]{18})_[\w.-]+/g;

/** The last step of every line of the log and the audit log. JSON keeps its meaning. */
export function safeLine(text: string): string {
  return `${printable(text).replace(BEARER, "$1_hidden")}\n`;
}
