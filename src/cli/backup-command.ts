import type { Command } from "commander";
import { examples } from "./examples.js";
import { addStoreLocationFlags, parseUrl, setting, type StoreFlags, wholeNumber } from "./flags.js";

const MAX_PARALLEL = 256;
const PLACE = "a folder, or s3://bucket/prefix";
const CREDENTIALS =
  "\nA backup on S3 is reached with SERAC_BACKUP_ACCESS_KEY_ID and SERAC_BACKUP_SECRET_ACCESS_KEY, or else as the store is.";

export interface TransferFlags extends StoreFlags {
  readonly backupS3Endpoint?: string;
  readonly backupRegion?: string;
  readonly backupKmsKey?: string;
  readonly parallel?: number;
  readonly json?: boolean;
}

export interface BackupFlags extends TransferFlags {
  readonly recheck?: boolean;
  readonly skipDamaged?: boolean;
}

export interface RestoreFlags extends TransferFlags {
  readonly dryRun?: boolean;
  readonly object?: readonly string[];
}

export function addBackupCommands(program: Command): void {
  addTransferFlags(program.command("backup"))
    .description("copy a store while it is in use; the same command later copies only what is new")
    .argument("<backup>", `${PLACE}, that is empty or holds a backup of this store`)
    .option("--recheck", "read the copies that are there already, and replace the damaged ones")
    .option("--skip-damaged", "do without the store's damaged files, where the backup has no good copy")
    .addHelpText(
      "after",
      examples(
        "serac backup /mnt/backups/serac --store ./serac-data",
        "serac backup s3://vault/serac --store s3://lake/serac --backup-region eu-west-1",
      ),
    )
    .action(async (place: string, flags: BackupFlags) => (await import("./backup.js")).runBackup(place, flags));

  addTransferFlags(program.command("restore"))
    .description("fill an empty store from a backup; after an interruption, the same command goes on")
    .argument("<backup>", PLACE)
    .option(
      "--object <key>",
      "put back only this damaged object, into the store that was backed up; repeatable",
      (key, earlier: string[] = []) => [...earlier, key],
    )
    .option("--dry-run", "check the store and the hash of every copy, and restore nothing")
    .addHelpText(
      "after",
      examples(
        "serac restore /mnt/backups/serac --store ./restored",
        "serac restore s3://vault/serac --store s3://lake/restored --dry-run",
      ),
    )
    .action(async (place: string, flags: RestoreFlags) => (await import("./backup.js")).runRestore(place, flags));
}

function addTransferFlags(command: Command): Command {
  return addStoreLocationFlags(command)
    .addOption(
      setting("--backup-s3-endpoint <url>", "the backup's S3 server; by default the store's").argParser(parseUrl),
    )
    .addOption(setting("--backup-region <region>", "the backup's region; by default the store's"))
    .addOption(setting("--backup-kms-key <key>", "encrypts a backup on S3; by default it is encrypted as the store is"))
    .option("--parallel <count>", "how many objects are copied at once; by default 16", wholeNumber(1, MAX_PARALLEL))
    .option("--json", "print the summary as JSON")
    .addHelpText("after", CREDENTIALS);
}
