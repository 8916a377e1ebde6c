// Serves the files that src/console/build.mjs makes. The page finds its view from its own address.
import { readdir, readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname, extname, join } from "node:path";
import type { FastifyInstance, FastifyReply } from "fastify";
import { quote, SeracError } from "../../base/errors.js";

interface Bundle {
  readonly page: string;
  readonly assets: ReadonlyMap<string, Buffer>;
  readonly policy: string;
}

const CONTENT_TYPES = new Map([
  [".html", "text/html; charset=utf-8"],
  [".js", "text/javascript; charset=utf-8"],
  [".css", "text/css; charset=utf-8"],
  [".svg", "image/svg+xml"],
]);
/** An asset's name holds the hash of its content. */
const FOR_EVER = "public, max-age=31536000, immutable";
/** The page holds no data, and asks for a key itself. */
const PUBLIC = { config: { access: "public" } } as const;

export async function consoleRoutes(app: FastifyInstance): Promise<void> {
  let bundle: Bundle | undefined;
  const bundled = async (): Promise<Bundle> => (bundle ??= await readBundle());

  for (const path of ["/console", "/console/*"]) {
    app.get(path, PUBLIC, async (_, reply) => {
      const { page, policy } = await bundled();
      return withHeaders(reply, ".html", policy, "no-cache").send(page);
    });
  }
  app.get<{ Params: { "*": string } }>("/console/assets/*", PUBLIC, async ({ params: { "*": name } }, reply) => {
    const { assets, policy } = await bundled();
    const asset = assets.get(name);
    if (!asset) throw new SeracError("not_found", `the console has no file ${quote(name)}; load its page again`);
    return withHeaders(reply, extname(name), policy, FOR_EVER).send(asset);
  });
}

function withHeaders(reply: FastifyReply, extension: string, policy: string, caching: string): FastifyReply {
  return reply.headers({
    "content-type": CONTENT_TYPES.get(extension),
    "cache-control": caching,
    "content-security-policy": policy,
    "cross-origin-opener-policy": "same-origin",
    "x-content-type-options": "nosniff",
    // An address holds what its user searched for. "no-referrer" would also blank the Origin that the server checks.
    "referrer-policy": "strict-origin",
  });
}

async function readBundle(): Promise<Bundle> {
  try {
    const pagePath = createRequire(import.meta.url).resolve("#console/index.html");
    const folder = join(dirname(pagePath), "assets");
    const assets = new Map<string, Buffer>();
    for (const name of await readdir(folder)) assets.set(name, await readFile(join(folder, name)));
    const page = await readFile(pagePath, "utf8");
    return { page, assets, policy: policyFor(page) };
  } catch (cause) {
    throw new SeracError("unsupported", "the console is not built; run `npm run build:console`", { cause });
  }
}

/** Users' objects are served from this origin too, so the one script is allowed by its hash, and not by 'self'. */
function policyFor(page: string): string {
  const [, scriptHash] = /integrity="([^"]+)"/.exec(page)!;
  return [
    "default-src 'none'",
    `script-src '${scriptHash}'`,
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
  ].join("; ");
}
