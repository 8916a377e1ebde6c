// A request becomes what a server would parse from its JSON, so that it means the same with and without one.
import { quote, refuse } from "../base/errors.js";
import { isJsonObject, type Json, type JsonObject, parseJson } from "../base/json.js";

/** Far more than any request may hold. It is what stops a cycle. */
const MAX_DEPTH = 256;

type Path = (string | number)[];

/** A deep copy. What JSON would silently turn into something else, such as NaN or a Map, is refused. */
export function plainRequest(request: unknown): JsonObject {
  const copy = copyOf(request, []);
  return isJsonObject(copy) ? copy : refuse("the request must be an object");
}

function copyOf(value: unknown, path: Path): Json {
  switch (typeof value) {
    case "string":
    case "boolean":
      return value;
    case "number":
      if (!Number.isFinite(value)) refuseAt(path, `must be a finite number, not ${value}`);
      // Adding zero turns -0 into 0.
      return isExact(value) ? value + 0 : parseJson(String(value));
    case "bigint":
      return parseJson(String(value));
    case "undefined":
      return null;
    case "object":
      return value && copyOfObject(value, path);
    default:
      return refuseAt(path, `is a ${typeof value}, which JSON cannot hold`);
  }
}

function copyOfObject(value: object, path: Path): Json {
  if (path.length > MAX_DEPTH) refuseAt(path.slice(0, 4), `holds itself, or is nested over ${MAX_DEPTH} levels deep`);
  if (isList(value)) return copyOfNumbers(value) ?? Array.from(value, (item, at) => copyOfPart(item, path, at));
  // Unlike instanceof, this knows the objects of another realm, such as a frame's.
  const kind = Object.prototype.toString.call(value).slice("[object ".length, -1);
  if (kind === "Date" && Number.isNaN(Number(value))) refuseAt(path, "is an invalid Date");
  if ("toJSON" in value && typeof value.toJSON === "function") return copyOfJsonForm(value.toJSON(), value, path);
  return kind === "Object"
    ? copyOfProperties(value, path)
    : refuseAt(path, `is of type ${kind}, which JSON cannot hold`);
}

/** Most of a request is vectors. In an array that holds nothing else, numbers take no allocation each. */
function copyOfNumbers(list: ArrayLike<unknown>): number[] | undefined {
  const numbers = new Array<number>(list.length);
  for (let at = 0; at < numbers.length; at++) {
    const item = list[at];
    if (!isExact(item)) return undefined;
    numbers[at] = item + 0;
  }
  return numbers;
}

/** `toJSON` may give its own object back. */
function copyOfJsonForm(form: unknown, value: object, path: Path): Json {
  return form === value ? copyOfProperties(value, path) : copyOf(form, path);
}

function copyOfProperties(value: object, path: Path): JsonObject {
  const entries: [string, Json][] = [];
  for (const [name, item] of Object.entries(value)) {
    if (item !== undefined) entries.push([name, copyOfPart(item, path, name)]);
    else if (isInFilter(path)) refuseAt([...path, name], "is undefined; without it the filter would select more rows");
  }
  // An assignment would take `__proto__` for the prototype.
  return Object.fromEntries(entries);
}

function copyOfPart(part: unknown, path: Path, step: string | number): Json {
  path.push(step);
  const copy = copyOf(part, path);
  path.pop();
  return copy;
}

/** A server would read a larger one as a bigint. */
function isExact(value: unknown): value is number {
  return typeof value === "number" && Math.abs(value) <= Number.MAX_SAFE_INTEGER;
}

function isList(value: object): value is ArrayLike<unknown> {
  return Array.isArray(value) || (ArrayBuffer.isView(value) && "length" in value);
}

function isInFilter(path: Path): boolean {
  return path[path[0] === "queries" ? 2 : 0] === "filter";
}

function refuseAt(path: Path, problem: string): never {
  const place = path.map((step, at) => (typeof step === "number" ? `[${step}]` : at > 0 ? `.${step}` : step)).join("");
  return refuse(`${place ? quote(place) : "the request"} ${problem}`);
}
