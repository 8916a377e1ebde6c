import { backUp, type BackupSummary, type TransferOptions } from "../admin/backup/back-up.js";
import type { Progress } from "../admin/backup/copier.js";
import { restore } from "../admin/backup/restore.js";
import { hasCode, refuse, SeracError } from "../base/errors.js";
import { sizeText } from "../base/size-text.js";
import { openStore, type OpenStoreOptions } from "../storage/open-store.js";
import type { BackupFlags, RestoreFlags, TransferFlags } from "./backup-command.js";
import { s3OptionsOf } from "./engine-options.js";
import { EXIT } from "./failure.js";
import { printJson } from "./print-json.js";
import { Reporter } from "./reporter.js";
import { stopSignal } from "./signals.js";
import { countOf, printable } from "./terminal-text.js";

const GOES_ON = "the same command goes on from here";

const amountOf = ({ objects, bytes }: Progress): string => `${countOf(objects, "object")} (${sizeText(bytes)})`;

export function runBackup(location: string, flags: BackupFlags): Promise<void> {
  const { recheck, skipDamaged } = flags;
  return transfer(location, flags, async (options, reporter) => {
    const onProgress = (copied: Progress): void => reporter.advance("Backing up", undefined, amountOf(copied));
    const summary = await backUp({ ...options, recheck, skipDamaged, onProgress });
    for (const { name, location } of summary.notCopied)
      reporter.warn(`${name} was not copied, since it lies outside the store: ${location}`);
    const text = `Backed up ${amountOf(summary)} to ${options.place.url}, with every write before ${summary.begunAt}.`;
    return [summary, `${text} This run copied ${amountOf(summary.copied)}.`];
  });
}

export function runRestore(location: string, flags: RestoreFlags): Promise<void> {
  const { dryRun, object: objects } = flags;
  return transfer(location, flags, async (options, reporter) => {
    const onProgress = (done: Progress, total: Progress): void =>
      reporter.advance(dryRun ? "Checking" : "Restoring", done.bytes / total.bytes, amountOf(done));
    const summary = await restore({ ...options, dryRun, objects, onProgress });
    for (const { name, location } of summary.notCopied)
      reporter.warn(`${name} is not in the backup, and is shared with the original store: ${location}`);
    const what = objects
      ? amountOf(summary)
      : `${amountOf(summary)} of ${summary.source}, with every write before ${summary.begunAt}`;
    const { url } = options.store;
    return [
      summary,
      dryRun ? `Checked ${what}. They can be restored to ${url}.` : `Restored ${what}${objects ? "" : ","} to ${url}.`,
    ];
  });
}

async function transfer(
  location: string,
  flags: TransferFlags,
  work: (options: TransferOptions, reporter: Reporter) => Promise<[summary: BackupSummary, text: string]>,
): Promise<void> {
  const reporter = new Reporter();
  const placeOptions = placeOptionsOf(location, flags);
  const store = await openStore(flags.store, s3OptionsOf(flags));
  const place = await openStore(location, placeOptions);
  const signal = stopSignal();
  try {
    if ([store, place].some(({ url }) => url.startsWith("memory:"))) refuse("memory:// ends with the command");
    const onWarning = (message: string): void => reporter.warn(message);
    const [summary, text] = await work({ store, place, parallel: flags.parallel, signal, onWarning }, reporter);
    for (const damage of summary.damage) reporter.warn(`the backup does without a damaged file: ${damage}`);
    reporter.clear();
    if (flags.json) printJson({ ...summary, complete: true, warnings: reporter.warnings });
    else process.stdout.write(`${printable(text)}\n`);
  } catch (cause) {
    reporter.clear();
    const mayPass = hasCode(cause, "unavailable") || hasCode(cause, "unknown_outcome");
    if (!signal.aborted) throw mayPass ? new SeracError(cause.code, `${cause.message}; ${GOES_ON}`, { cause }) : cause;
    reporter.notice(`Interrupted; ${GOES_ON}.`);
    if (flags.json) printJson({ complete: false, warnings: reporter.warnings });
    process.exitCode = EXIT.interrupted;
  } finally {
    await Promise.all([store.close(), place.close()]);
  }
}

/** The secret has no flag, since every user of a machine can see a command line. */
function placeOptionsOf(location: string, flags: TransferFlags): OpenStoreOptions {
  const { backupS3Endpoint, s3Endpoint, backupRegion: region, backupKmsKey: kmsKey } = flags;
  const {
    SERAC_BACKUP_ACCESS_KEY_ID: accessKeyId,
    SERAC_BACKUP_SECRET_ACCESS_KEY: secretAccessKey,
    SERAC_BACKUP_SESSION_TOKEN: token,
  } = process.env;
  if (!accessKeyId !== !secretAccessKey)
    refuse("set both SERAC_BACKUP_ACCESS_KEY_ID and SERAC_BACKUP_SECRET_ACCESS_KEY, or neither");
  const credentials =
    accessKeyId && secretAccessKey ? { accessKeyId, secretAccessKey, sessionToken: token || undefined } : undefined;
  const isOnS3 = /^s3:/i.test(location);
  if (kmsKey && !isOnS3) refuse("--backup-kms-key needs a backup on S3");
  // What the store keeps encrypted does not go to S3 in the clear.
  const encryption = kmsKey
    ? ({ algorithm: "aws:kms", kmsKey } as const)
    : isOnS3
      ? s3OptionsOf(flags)?.encryption
      : undefined;
  return { endpoint: backupS3Endpoint ?? s3Endpoint, region, credentials, encryption };
}
