// The flags that commands share, and the parsers that turn their text into values.
import { type Command, InvalidArgumentError, Option } from "commander";
import { messageOf } from "../base/errors.js";
import { type Json, parseJson } from "../base/json.js";
import { MAX_CHAT_TIMEOUT_MS } from "../models/chat/settings.js";
import { parseJsonFilter } from "../query/json-filter.js";
import { checkName } from "../vectors/check-input.js";
import type { IndexName } from "../vectors/root.js";
import { type Encryption, ENCRYPTION_ALGORITHMS } from "../storage/s3/encryption.js";

export interface StoreFlags {
  readonly store: string;
  readonly s3Endpoint?: string;
  readonly s3Encryption?: Encryption["algorithm"];
  readonly s3KmsKey?: string;
  readonly cacheFolder?: string;
  readonly diskCacheSize?: number;
  readonly memoryBudget?: number;
  readonly openIndexes?: number;
  readonly modelFolder?: string;
  readonly models?: string;
  readonly chatUrl?: string;
  readonly chatModel?: string;
  readonly chatTimeout?: number;
  readonly catalogs?: string;
  readonly allowLocation?: readonly string[];
  readonly masterKeyFile?: string;
}

/** With an endpoint, the store's flags are unused. */
export interface IndexFlags extends StoreFlags {
  readonly index: IndexName;
  readonly endpoint?: string;
}

/**
 * An option that the configuration file and a variable can also set: SERAC_CACHE_FOLDER for --cache-folder. In the file,
 * a <file>, <folder> or <location> is relative to it, and a description that ends in "repeatable" allows a list.
 */
export function setting(flags: string, description: string): Option {
  const option = new Option(flags, description);
  return option.env(`SERAC_${option.name().toUpperCase().replaceAll("-", "_")}`);
}

const MAX_OPEN_INDEXES = 1_000_000;

function storeOptions(): Option[] {
  return [
    setting("--store <location>", "a folder, or s3://bucket/prefix").default("./serac-data"),
    setting("--s3-endpoint <url>", "an S3 server other than AWS").argParser(parseUrl),
    setting("--s3-encryption <algorithm>", "have the S3 store encrypt every write").choices(ENCRYPTION_ALGORITHMS),
    setting("--s3-kms-key <id>", "with aws:kms, the key's id, alias or ARN"),
    setting("--cache-folder <folder>", "for the disk cache and models; by default ~/.cache/serac"),
    setting("--disk-cache-size <size>", "the most to cache of an S3 store; by default 10GiB").argParser(parseSize),
    setting("--memory-budget <size>", "RAM for segments; by default a quarter of it").argParser(parseSize),
    setting("--open-indexes <count>", "how many indexes stay open; by default 1024").argParser(
      wholeNumber(1, MAX_OPEN_INDEXES),
    ),
    setting("--model-folder <folder>", "read the models from here, and download nothing"),
    setting("--models <file>", "a JSON file that defines embedding models of your own"),
    setting("--catalogs <file>", "a JSON file that defines other Iceberg REST catalogs"),
    setting("--allow-location <location>", "a folder or s3://prefix in which tables may lie; repeatable").argParser(
      // An empty variable counts as unset.
      (location, earlier: readonly string[] = []) => (location === "" ? earlier : [...earlier, location]),
    ),
  ];
}

export function addStoreFlags(command: Command): Command {
  for (const option of storeOptions()) command.addOption(option.helpGroup("Store options:"));
  return command;
}

/** For a command that opens no engine: only where the store lies, and how it is reached. */
export function addStoreLocationFlags(command: Command): Command {
  const options = storeOptions().filter((option) => /^(?:store|s3-)/.test(option.name()));
  for (const option of options) command.addOption(option.helpGroup("Store options:"));
  return command;
}

/** For a command that writes answers. The key has no flag, since every user of a machine can see a command line. */
export function addChatFlags(command: Command): Command {
  const options = [
    setting("--chat-url <url>", "an OpenAI-compatible API that writes answers; its key is in SERAC_CHAT_API_KEY"),
    setting("--chat-model <name>", "the model to ask there"),
    setting("--chat-timeout <seconds>", "its longest silence; by default 60").argParser(
      wholeNumber(1, MAX_CHAT_TIMEOUT_MS / 1000),
    ),
  ];
  for (const option of options) command.addOption(option.helpGroup("Chat options:"));
  return command.hook("preAction", () => {
    const { chatUrl, chatModel } = command.opts<StoreFlags>();
    if (chatModel !== undefined && chatUrl === undefined) command.error("error: --chat-model needs --chat-url");
  });
}

/** For a command that works on one index, through a server or on the store itself. */
export function addIndexFlags(command: Command): Command {
  command.requiredOption("--index <bucket/index>", "the index, such as demo/incidents", parseIndexName);
  return addEndpointFlags(command);
}

/** For a command that works through a server or on the store itself. */
export function addEndpointFlags(command: Command): Command {
  command.addOption(
    setting("--endpoint <url>", "use this server, not a store; its key is in SERAC_API_KEY").argParser(parseUrl),
  );
  return addStoreFlags(command).hook("preAction", chooseEndpointOrStore);
}

const WEAKEST_SOURCE_FIRST = ["default", "config", "env", "cli"];

/** A flag overrules a variable, and that the file. Two flags that contradict each other are refused. */
function chooseEndpointOrStore(command: Command): void {
  const [endpoint = "", store = ""] = ["endpoint", "store"].map((name) => command.getOptionValueSource(name));
  if (endpoint === "cli" && store === "cli") command.error("error: give --endpoint or --store, not both");
  if (WEAKEST_SOURCE_FIRST.indexOf(store) > WEAKEST_SOURCE_FIRST.indexOf(endpoint))
    command.setOptionValue("endpoint", undefined);
}

const SIZE = /^(\d+(?:\.\d+)?)\s*(?:([kmgt])(i?)b?|b)?$/i;

/** As in Kubernetes and SI: G and GB are powers of 1000, Gi and GiB of 1024. */
export function parseSize(text: string): number {
  const [, amount, prefix, binary] = SIZE.exec(text.trim()) ?? [];
  const power = prefix ? "kmgt".indexOf(prefix.toLowerCase()) + 1 : 0;
  const bytes = Math.floor(Number(amount) * (binary ? 1024 : 1000) ** power);
  if (!Number.isSafeInteger(bytes)) throw new InvalidArgumentError("Give a size such as 512MiB or 10GiB.");
  return bytes;
}

export function wholeNumber(min: number, max: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from ${min} to ${max}.`);
  };
}

export function parseFilter(text: string): Json {
  try {
    const filter = parseJson(text);
    parseJsonFilter(filter);
    return filter;
  } catch (error) {
    throw new InvalidArgumentError(
      error instanceof SyntaxError
        ? `Give JSON, quoted so that your shell keeps its double quotes: '{"customer":"acme"}'.`
        : `${messageOf(error)}.`,
    );
  }
}

/** For an `--index` that may be repeated. */
export function addIndexName(text: string, earlier: readonly IndexName[] = []): IndexName[] {
  return [...earlier, parseIndexName(text)];
}

export function parseIndexName(text: string): IndexName {
  const [bucket, index, ...rest] = text.split("/");
  if (!bucket || !index || rest.length > 0) {
    throw new InvalidArgumentError("Give a bucket and an index, such as demo/incidents.");
  }
  try {
    checkName("bucket", bucket);
    checkName("index", index);
  } catch (error) {
    throw new InvalidArgumentError(`The ${messageOf(error)}.`);
  }
  return { bucket, index };
}

export function parseUrl(text: string): string {
  if (/^https?:\/\//i.test(text) && URL.canParse(text)) return text;
  throw new InvalidArgumentError("Give a URL that begins with http:// or https://.");
}
