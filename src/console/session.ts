// Who is signed in. A change loads the page anew, so that nothing which one caller was shown is left for the next.
import { connect } from "../client/index.js";
import { Shared } from "./loading/shared.js";

interface Session {
  readonly token: string;
  readonly name: string;
}

/** Not a cookie, which the browser would send by itself, and to every port of the host. */
const STORAGE_KEY = "serac-session";
const SESSION_SECONDS = 12 * 3600;

export const session = storedSession();
/** The server has refused this page for want of a key. */
export const needsKey = new Shared(false);

function storedSession(): Session | undefined {
  try {
    const { token, name } = JSON.parse(localStorage.getItem(STORAGE_KEY) ?? "{}");
    return typeof token === "string" && typeof name === "string" ? { token, name } : undefined;
  } catch {
    return undefined;
  }
}

export async function signIn(apiKey: string): Promise<void> {
  const made = await connect(location.origin, { apiKey, retries: 1 }).createToken({ seconds: SESSION_SECONDS });
  localStorage.setItem(STORAGE_KEY, JSON.stringify({ token: made.apiKey, name: made.subject ?? made.keyName }));
  location.reload();
}

export function signOut(): void {
  localStorage.removeItem(STORAGE_KEY);
  location.reload();
}

export function onUnauthorized(): void {
  if (session) signOut();
  else needsKey.set(true);
}

export function followOtherTabs(): void {
  addEventListener("storage", () => {
    if (storedSession()?.token !== session?.token) location.reload();
  });
}
