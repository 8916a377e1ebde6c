import { connect } from "../client/index.js";
import { onUnauthorized, session } from "./session.js";

/** The server that sent this page. A person would rather see a failure, and try again, than wait out many retries. */
export const serac = connect(location.origin, { apiKey: session?.token, retries: 1, fetch: watchedFetch });

async function watchedFetch(url: string, init: RequestInit): Promise<Response> {
  const response = await fetch(url, init);
  if (response.status === 401) onUnauthorized();
  return response;
}
