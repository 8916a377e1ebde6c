// Where an OpenAI-compatible API is, and its key. No message repeats either, since a URL may hold a key too.
import { refuse } from "../../base/errors.js";

/** What the operator knows the two settings as. */
interface SettingNames {
  readonly url: string;
  readonly key: string;
}

/** The base may end in the route already. */
export function routeBelow(base: string, route: string, names: SettingNames): URL {
  if (!/^https?:\/\//i.test(base) || !URL.canParse(base))
    refuse(`${names.url} must be a base URL, such as "https://api.openai.com/v1"`);
  const url = new URL(base);
  if (url.username || url.password) refuse(`${names.url} must not hold a user name or password; use ${names.key}`);
  const path = url.pathname.replace(/\/*$/, "");
  url.pathname = path.endsWith(route) ? path : path + route;
  return url;
}

export function bearerHeaders(key: string, name: string): Record<string, string> {
  // `fetch` would refuse such a key later, and quote it.
  if (!/^[!-~]+$/.test(key)) refuse(`${name} has a blank or a character outside ASCII; copy it again`);
  return { authorization: `Bearer ${key}` };
}
