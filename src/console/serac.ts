import { connect } from "../client/index.js";

/** The server that sent this page. A person would rather see a failure, and try again, than wait out many retries. */
export const serac = connect(location.origin, { retries: 1 });
