// `serac/client`. It runs in browsers too, so it loads nothing of Node or of the server.
export { SeracError } from "../base/errors.js";
export { connect, type ConnectOptions } from "./connect.js";
export type * from "./public-types.js";
