import type { Command } from "commander";
import type { Grant } from "../../access/caller.js";
import { type AuditFlags, auditLogSetting } from "../audit-flag.js";
import { examples } from "../examples.js";
import { addEndpointFlags, addStoreFlags, type IndexFlags, wholeNumber } from "../flags.js";
import { addGrant, addScopeFlags, masterKeySetting, parseExpiry, type ScopeFlags } from "./flags.js";

export interface KeyFlags extends Omit<IndexFlags, "index">, AuditFlags {
  readonly json?: boolean;
}

export interface CreateFlags extends KeyFlags, ScopeFlags {
  readonly grant: readonly Grant[];
  readonly rate?: number;
  readonly expires?: string;
}

export interface ListFlags extends KeyFlags {
  readonly all?: boolean;
}

const MAX_RATE = 1_000_000;
const FIRST_KEY = "serac key create root --grant admin";

export function addKeyCommands(program: Command): void {
  const key = program
    .command("key")
    .description("make, list and revoke the keys by which a server knows its callers")
    .addHelpText("after", examples(FIRST_KEY, "serac key list", "serac key revoke root"));
  addCreate(key);
  addEndpointFlags(key.command("list"))
    .description("list the keys, without their secrets")
    .option("--all", "the revoked ones too")
    .option("--json", "print the keys as JSON")
    .addHelpText("after", examples("serac key list", "serac key list --all --endpoint http://127.0.0.1:7420"))
    .action(async (flags: ListFlags) => (await import("./actions.js")).list(flags));
  changing(key.command("revoke"))
    .description("end a key and its tokens, on every server of the store within 5 seconds")
    .argument("<key>", "its name or its id")
    .option("--json", "print the revoked key as JSON")
    .addHelpText("after", examples("serac key revoke search-app"))
    .action(async (name: string, flags: KeyFlags) => (await import("./actions.js")).revoke(name, flags));
  addStoreFlags(key.command("seal"))
    .description("seal the secrets in the store under the master key, or under the first of several")
    .addOption(masterKeySetting().helpGroup("Store options:"))
    .option("--json", "print their number as JSON")
    .addHelpText("after", examples("serac key seal --master-key-file /run/secrets/serac"))
    .action(async (flags: KeyFlags) => (await import("./seal.js")).seal(flags));
}

function changing(command: Command): Command {
  addEndpointFlags(command);
  for (const option of [masterKeySetting(), auditLogSetting()]) command.addOption(option.helpGroup("Store options:"));
  return command;
}

function addCreate(key: Command): void {
  const create = changing(key.command("create"))
    .description("make a key and show its secret, once; from the first key on, the store's servers demand one")
    .argument("<name>", "for listings and the audit log")
    .requiredOption(
      "--grant <right>",
      "read, write or admin; alone, or as in read:bucket or write:bucket/index; repeatable",
      addGrant,
    );
  addScopeFlags(create)
    .option("--rate <count>", "the most requests a second, on each server", wholeNumber(1, MAX_RATE))
    .option("--expires <time>", "such as 90d, 12h or an ISO time; never by default", parseExpiry)
    .option("--json", "print the key and its secret as JSON")
    .addHelpText(
      "after",
      examples(
        FIRST_KEY,
        "serac key create loader --grant write:demo --rate 50 --expires 90d",
        `serac key create search-app --grant read:demo/incidents --labels staff,support --filter '{"customer":"acme"}'`,
      ),
    )
    .action(async (name: string, flags: CreateFlags) => (await import("./actions.js")).create(name, flags));
}
