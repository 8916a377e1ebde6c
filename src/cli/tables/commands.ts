// The commands that make, write and read tables. Their code is imported when they run, so that help answers at once.
import { type Command, InvalidArgumentError } from "commander";
import { quote } from "../../base/errors.js";
import type { TableRequest } from "../../engine/lakehouse/tables/requests.js";
import { SCAN_LIMITS } from "../../engine/lakehouse/tables/scan-limits.js";
import type { Properties } from "../../tables/catalog/records.js";
import type { ColumnChange } from "../../tables/write/evolve-schema.js";
import { examples } from "../examples.js";
import { addEndpointFlags, wholeNumber } from "../flags.js";
import { fileOptions } from "../ingest-flags.js";
import { addFields, addParam, once } from "../query-flags.js";
import type { AppendFlags } from "./append.js";
import type { AlterFlags, CreateFlags } from "./define.js";
import type { RefFlags, RollBackFlags } from "./refs.js";
import type { DeleteFlags, ScanFlags } from "./rows.js";
import { splitList } from "./split-list.js";
import { addTableFlags, type TableFlags } from "./table-flags.js";

type FlagParser = (text: string) => void;

const PARTITION_HELP = "such as region, 'day(at)', 'bucket(16, id)' or 'truncate(4, name)'; repeatable";
const PARAM_HELP = "the string for :name; write name:=5 for a number or other JSON";
const WHEN_HELP = "a snapshot's id, a tag, a branch or an ISO time";
/** A dotted name, whose parts may be in double quotes, and what follows it. */
const NAME_AND_REST = /^\s*((?:"[^"]*"|[^\s:"])+)[\s:]+(\S.*)$/s;

export function addTableCommands(parent: Command): void {
  addDefining(parent);
  addAlter(parent);
  addWriting(parent);
  addReading(parent);
  addRefs(parent);
}

/** A command on one table. The examples begin after the table's name. */
function command(parent: Command, name: string, description: string, ...uses: string[]): Command {
  return addTableFlags(parent.command(name))
    .description(description)
    .option("--json", "print the reply as JSON")
    .addHelpText("after", examples(...uses.map((use) => `serac table ${name} lake/shop.orders ${use}`.trim())));
}

function addDefining(parent: Command): void {
  const define = (): Promise<typeof import("./define.js")> => import("./define.js");
  command(
    parent,
    "create",
    "make a table, and its bucket and namespace if they are missing",
    "--columns 'id long not null, at timestamptz, total decimal(9, 2)' --partition-by 'day(at)'",
    "--columns 'id uuid not null, items list<struct<sku string, count int>>' --identifier id",
  )
    .requiredOption("--columns <columns>", "names and types, with commas between them; repeatable", collect)
    .option("--partition-by <field>", PARTITION_HELP, addItems)
    .option("--identifier <column>", "a column that identifies a row; repeatable", addItems)
    .option("--set <name=value>", "a property of the table; repeatable", addProperty)
    .option("--location <location>", "where its files lie; by default in the store")
    .action(async (table: TableRequest, flags: CreateFlags) => (await define()).create(table, flags));
  addEndpointFlags(parent.command("list"))
    .description("list the tables of a bucket, or of all")
    .argument("[bucket]")
    .option("--json", "print the reply as JSON")
    .addHelpText("after", examples("serac table list lake"))
    .action(async (bucket: string | undefined, flags: TableFlags) => (await define()).list(bucket, flags));
  command(parent, "describe", "show a table's columns, partitioning, properties and tags", "").action(
    async (table: TableRequest, flags: TableFlags) => (await define()).describe(table, flags),
  );
  command(parent, "rename", "give a table another name in its bucket", "archive.orders")
    .argument("<to>", "<namespace>.<name>")
    .action(async (table: TableRequest, to: string, flags: TableFlags) => (await define()).rename(table, to, flags));
  command(parent, "drop", "drop a table, and delete its files", "").action(
    async (table: TableRequest, flags: TableFlags) => (await define()).drop(table, flags),
  );
}

function addAlter(parent: Command): void {
  const alter = command(
    parent,
    "alter",
    "change columns, partitioning and properties, in one commit",
    "--add 'note string' --rename total=amount --widen 'amount decimal(18, 2)'",
    "--partition-by 'month(at)' --partition-by 'bucket(8, id)'",
  );
  // The flags share one list, which keeps their order.
  const change =
    (parse: (text: string) => ColumnChange): FlagParser =>
    (text) => {
      const { changes = [] } = alter.opts<AlterFlags>();
      alter.setOptionValue("changes", [...changes, ...splitList(text).map(parse)]);
    };
  const typed = (action: "add" | "widen"): FlagParser =>
    change((text) => {
      const [, column, type] = NAME_AND_REST.exec(text) ?? [];
      if (column === undefined) throw new InvalidArgumentError("Give a name and a type, such as 'count long'.");
      return { action, column, type: type! };
    });
  const named = (action: "drop" | "makeOptional"): FlagParser => change((column) => ({ action, column }));
  const renamed = change((text) => {
    const [, column, to] = /^((?:"[^"]*"|[^="])+)=(.+)$/s.exec(text) ?? [];
    if (column === undefined) throw new InvalidArgumentError("Give the name and the new one, such as total=amount.");
    return { action: "rename", column, to: to! };
  });
  alter
    .option("--add <'name type'>", "add a column, or a field to a struct: 'place.zip string'", typed("add"))
    .option("--drop <column>", "drop a column", named("drop"))
    .option("--rename <old=new>", "rename a column", renamed)
    .option("--widen <'name type'>", "int to long, float to double, or a decimal to more digits", typed("widen"))
    .option("--make-optional <column>", "allow nulls in a column", named("makeOptional"))
    .option("--partition-by <field>", `replaces the partitioning: ${PARTITION_HELP}`, addItems)
    .option("--unpartitioned", "put new rows in no partition")
    .option("--set <name=value>", "set a property", addProperty)
    .option("--unset <name>", "remove a property", collect)
    .action(async (table: TableRequest, flags: AlterFlags) => {
      const { changes, partitionBy, unpartitioned, set, unset } = flags;
      if (partitionBy && unpartitioned) alter.error("error: give --partition-by or --unpartitioned, not both");
      if (!(changes ?? partitionBy ?? unpartitioned ?? set ?? unset)) alter.error("error: give a change; see --help");
      await (await import("./define.js")).alter(table, flags);
    });
}

function addWriting(parent: Command): void {
  const append = command(parent, "append", "append the rows of files, all in one commit", "orders.csv", "exports/")
    .argument("<path...>", "CSV, JSON, JSONL, Parquet or Arrow files, or folders of them")
    .option("--ignore <column>", "leave out a column of the files; repeatable", collect)
    .option("--branch <name>", "append to this branch")
    .action(async (table: TableRequest, paths: string[], flags: AppendFlags) =>
      (await import("./append.js")).append(table, paths, flags),
    );
  for (const option of fileOptions()) append.addOption(option.helpGroup("Options for files of rows:"));
  command(parent, "delete", "delete the rows that pass an SQL condition", `--where "at < '2024-01-01'"`)
    .requiredOption("--where <sql>", 'the condition; "true" deletes every row', once)
    .option("--param <name=value>", PARAM_HELP, addParam)
    .option("--branch <name>", "delete from this branch")
    .action(async (table: TableRequest, flags: DeleteFlags) => (await import("./rows.js")).deleteWhere(table, flags));
}

function addReading(parent: Command): void {
  const limit = wholeNumber(1, Number.MAX_SAFE_INTEGER);
  const scan = command(
    parent,
    "scan",
    "show the rows that pass an SQL condition",
    '--where "total > 100" --select id,total --explain',
    "--as-of before-cleanup --jsonl > orders.jsonl",
  )
    .option("--where <sql>", "the condition", once)
    .option("--param <name=value>", PARAM_HELP, addParam)
    .option("--select <columns>", "the columns to show, with commas between them", addFields)
    .option("--limit <number>", `by default ${SCAN_LIMITS.defaultRows}, or all with --jsonl`, limit)
    .option("--as-of <when>", WHEN_HELP)
    .option("--explain", "also print how many manifests and files were read")
    .option("--jsonl", "print each row as a line of JSON")
    .action(async (table: TableRequest, flags: ScanFlags) => {
      if (flags.json && flags.jsonl) scan.error("error: give --json or --jsonl, not both");
      if (!flags.jsonl && (flags.limit ?? 0) > SCAN_LIMITS.maxRows) {
        scan.error(`error: more than ${SCAN_LIMITS.maxRows} rows need --jsonl`);
      }
      await (await import("./rows.js")).scan(table, flags);
    });
  command(parent, "history", "list a table's snapshots, the newest first", "").action(
    async (table: TableRequest, flags: TableFlags) => (await import("./refs.js")).history(table, flags),
  );
}

function addRefs(parent: Command): void {
  const refs = (): Promise<typeof import("./refs.js")> => import("./refs.js");
  const kinds = [
    ["tag", "name a snapshot, which is then kept", "before-cleanup"],
    ["branch", "start a branch, which writes can go to", "audit"],
  ] as const;
  for (const [type, description, example] of kinds) {
    command(parent, type, description, example)
      .argument("<name>")
      .option("--as-of <when>", `${WHEN_HELP}; by default the current snapshot`)
      .option("--replace", `move the ${type} if it exists`)
      .action(async (table: TableRequest, name: string, flags: RefFlags) =>
        (await refs()).set(type, table, name, flags),
      );
    command(parent, `un${type}`, `remove a ${type}`, example)
      .argument("<name>")
      .action(async (table: TableRequest, name: string, flags: TableFlags) =>
        (await refs()).remove(type, table, name, flags),
      );
  }
  command(parent, "rollback", "make an earlier snapshot the current one", "--to before-cleanup")
    .requiredOption("--to <when>", WHEN_HELP)
    .option("--branch <name>", "move this branch")
    .action(async (table: TableRequest, flags: RollBackFlags) => (await refs()).rollBack(table, flags));
}

function collect(text: string, earlier: readonly string[] = []): string[] {
  return [...earlier, text];
}

function addItems(text: string, earlier: readonly string[] = []): string[] {
  return [...earlier, ...splitList(text)];
}

function addProperty(text: string, earlier: Properties = {}): Properties {
  const [, name, value] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
  if (name === undefined) throw new InvalidArgumentError("Give a name and a value, such as owner=sales.");
  if (Object.hasOwn(earlier, name)) throw new InvalidArgumentError(`Give ${quote(name)} once.`);
  return { ...earlier, [name]: value! };
}
