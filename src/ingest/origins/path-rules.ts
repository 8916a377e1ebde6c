import picomatch from "picomatch";
import { quote, refuse } from "../../base/errors.js";
import { pathsDownTo } from "./origin.js";

export interface Globs {
  readonly include?: readonly string[];
  readonly exclude?: readonly string[];
}

type Test = (path: string) => boolean;

/** With an editor's backups and Office's lock files. */
const isHidden = (name: string): boolean => /^\.|^node_modules$|^~\$|~$/.test(name);

/** Which paths of an origin are documents. A glob that matches a folder matches all that is in it. */
export class PathRules {
  private readonly includes: Test | undefined;
  private readonly excludes: Test;
  /** A hidden name counts only if a glob asks for it as such. */
  private readonly reveals: Test;

  constructor({ include = [], exclude = [] }: Globs = {}) {
    this.includes = include.length > 0 ? matcherOf(include) : undefined;
    this.excludes = matcherOf(exclude);
    const hidden = include.flatMap((glob) => glob.split("/")).filter((name) => name !== "." && isHidden(name));
    this.reveals = matcherOf(hidden);
  }

  isExcluded(path: string): boolean {
    return pathsDownTo(path).some(this.excludes);
  }

  /** False if neither this path nor any below it can be a document. */
  mayEnter(path: string): boolean {
    return path.split("/").every((name) => !isHidden(name) || this.reveals(name)) && !this.isExcluded(path);
  }

  takes(path: string): boolean {
    return this.mayEnter(path) && (!this.includes || pathsDownTo(path).some(this.includes));
  }
}

function matcherOf(globs: readonly string[]): Test {
  const tests = globs.map((glob): Test => {
    const pattern = glob.replace(/^\.?\/|\/+$/g, "");
    if (pattern === "" || pattern.startsWith("!")) {
      refuse(`the glob ${quote(glob)} is empty or negated; give one such as "*.md" to --include or --exclude`);
    }
    // The flag lets a wildcard match a line break in a name.
    const matches = picomatch(pattern, { dot: true, windows: false, flags: "s" });
    const isRooted = /\/[^/]/.test(glob);
    return (path) => matches(isRooted ? path : path.slice(path.lastIndexOf("/") + 1));
  });
  return (path) => tests.some((test) => test(path));
}
