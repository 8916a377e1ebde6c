// `serac`: the client's methods on an engine in this process.
export { SeracError } from "../base/errors.js";
export type * from "../client/public-types.js";
export { open, type OpenOptions } from "./open.js";
