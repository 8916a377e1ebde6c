// What a document's name and Content-Type say that it is. The server loads this file, so it imports no reader.
import type { DocumentFormat, DocumentHints } from "../document.js";

function byWord<Value>(lists: readonly (readonly [Value, string])[]): ReadonlyMap<string, Value> {
  return new Map(lists.flatMap(([value, words]) => words.split(/\s+/).map((word) => [word, value] as const)));
}

const FORMAT_OF_SUFFIX = byWord<DocumentFormat>([
  ["text", "txt text log rst adoc asciidoc org tex srt vtt"],
  ["markdown", "md markdown mdown mkd mdx rmd qmd"],
  ["html", "html htm xhtml shtml"],
  ["pdf", "pdf"],
  ["docx", "docx docm dotx"],
  ["csv", "csv tsv"],
  ["json", "json geojson jsonld"],
  ["jsonl", "jsonl ndjson"],
  [
    "code",
    `asm bash bat c cc cfg cjs clj cmake conf cpp cs css cts cu cxx dart diff el erl ex exs f90 fish fs go gradle
    graphql groovy h hcl hh hpp hs ini java jl js jsonc jsx kt kts less lisp lua m mjs mk ml mm mts nim nix patch php
    pl pm properties proto ps1 py pyi r rb rs s sass scala scm scss sh sol sql svelte swift tcl tf toml ts tsx vb vue
    xml xsd xsl yaml yml zig zsh`,
  ],
]);
const CODE_NAMES = new Set(["makefile", "gnumakefile", "dockerfile", "gemfile", "rakefile", "jenkinsfile"]);

/** Types that are not listed, text/plain among them, say nothing: tools send them for whatever they do not know. */
const FORMAT_OF_TYPE = byWord<DocumentFormat>([
  ["markdown", "markdown"],
  ["html", "html xhtml+xml"],
  ["pdf", "pdf"],
  ["docx", "vnd.openxmlformats-officedocument.wordprocessingml.document"],
  ["csv", "csv comma-separated-values tab-separated-values"],
  ["json", "json ld+json geo+json"],
  ["jsonl", "jsonl ndjson jsonlines"],
  [
    "code",
    `c c++src chdr csrc css go java java-source javascript perl python ruby rust sh shellscript sql toml typescript
    xml yaml`,
  ],
]);

const KIND_OF_SUFFIX = byWord([
  ["an image", "avif bmp gif heic ico jpeg jpg png psd svg tif tiff webp"],
  ["a video", "3gp avi flv m2ts m4v mkv mov mp4 mpeg mpg ogv webm wmv"],
  ["audio", "aac aiff flac m4a mid mp3 oga ogg opus wav wma"],
  ["a font", "otf ttf woff woff2"],
  ["an archive", "7z bz2 deb dmg iso jar rar rpm tar tgz xz zip zst"],
  ["a spreadsheet", "ods xls xlsx"],
  ["a presentation", "odp ppt pptx"],
]);
const KIND_OF_TYPE: readonly (readonly [RegExp, string])[] = [
  [/^image\//, "an image"],
  [/^video\//, "a video"],
  [/^audio\//, "audio"],
  [/^font\//, "a font"],
  [/^application\/.*(zip|tar$|compressed|archive|rar$|xz$|zstd|package|rpm|image$)/, "an archive"],
  [/^application\/.*(spreadsheet|ms-excel)/, "a spreadsheet"],
  [/^application\/.*(presentation|ms-powerpoint)/, "a presentation"],
];

/** In lower case, without its folder or a last `.gz`. */
function fileNameOf(name: string): string {
  return name
    .slice(name.lastIndexOf("/") + 1)
    .toLowerCase()
    .replace(/\.gz$/, "");
}

export function suffixOf(name: string): string {
  return /\.([^.]+)$/.exec(fileNameOf(name))?.[1] ?? "";
}

function mediaTypeOf(contentType = ""): string {
  return contentType.split(";", 1).join().trim().toLowerCase();
}

/** By the suffix, in any case, that comes before a last `.gz`. */
export function formatOfName(name: string): DocumentFormat | undefined {
  return CODE_NAMES.has(fileNameOf(name)) ? "code" : FORMAT_OF_SUFFIX.get(suffixOf(name));
}

/** A Content-Type that names a format beats the suffix. */
export function formatOfHints({ name, contentType }: DocumentHints): DocumentFormat | undefined {
  const subtype = /^(?:text|application)\/(?:x-)?(.+)/.exec(mediaTypeOf(contentType))?.[1] ?? "";
  const [byType, byName] = [FORMAT_OF_TYPE.get(subtype), formatOfName(name)];
  // XHTML is often sent as XML.
  return subtype === "xml" && byName === "html" ? byName : (byType ?? byName);
}

export function unsupportedType(what: string): string {
  return `unsupported type: ${what}`;
}

/** Why an object need not be read at all, if its suffix and its Content-Type agree that it holds no text. */
export function isSurelyUnreadable({ name, contentType }: DocumentHints): string | undefined {
  const type = mediaTypeOf(contentType);
  const kind = KIND_OF_SUFFIX.get(suffixOf(name));
  const agrees = kind !== undefined && KIND_OF_TYPE.some(([pattern, other]) => other === kind && pattern.test(type));
  return agrees ? unsupportedType(`it is ${kind}`) : undefined;
}
