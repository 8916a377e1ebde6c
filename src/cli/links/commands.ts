import { type Command, InvalidArgumentError, Option } from "commander";
import type { LinkSettings } from "../../engine/lakehouse/links/operations.js";
import { LANGUAGES } from "../../text/language.js";
import { LIMITS } from "../../vectors/limits.js";
import { examples } from "../examples.js";
import { addIndexFlags, type IndexFlags, wholeNumber } from "../flags.js";
import { addFields } from "../query-flags.js";

export interface StatusFlags extends IndexFlags {
  readonly json?: boolean;
}

export interface LinkFlags extends StatusFlags, Omit<LinkSettings, "key"> {
  /** False for --no-key. */
  readonly key?: readonly string[] | false;
  readonly ref?: string;
  readonly wait: boolean;
}

const JSON_HELP = "print the link's status as JSON";

export function addLinkCommands(parent: Command): void {
  const link = parent
    .command("link")
    .description("make an index that follows a table, show how far it has got, or bring it up to date")
    .addHelpText(
      "after",
      examples(
        "serac link lake/sales.reviews --index shop/reviews --text body --key review_id",
        "serac link status --index shop/reviews",
      ),
    );
  // Otherwise the default command would ask for its flags.
  link.hook("preSubcommand", () => void (link.args.length === 0 && link.help({ error: true })));
  addCreate(link);
  addIndexFlags(link.command("status"))
    .description("show a link's lag, and the rows that it skipped")
    .option("--json", JSON_HELP)
    .addHelpText("after", examples("serac link status --index shop/reviews"))
    .action(async (flags: StatusFlags) => (await import("./actions.js")).showStatus(flags));
  addIndexFlags(link.command("sync"))
    .description("return when the table's newest snapshot is searchable")
    .option("--json", JSON_HELP)
    .addHelpText("after", examples("serac link sync --index shop/reviews"))
    .action(async (flags: StatusFlags) => (await import("./actions.js")).sync(flags));
  addIndexFlags(parent.command("unlink"))
    .description("stop following a table; the index keeps its rows, and takes writes")
    .option("--json", "print the index's name as JSON")
    .addHelpText("after", examples("serac unlink --index shop/reviews"))
    .action(async (flags: StatusFlags) => (await import("./actions.js")).unlink(flags));
}

function addCreate(link: Command): void {
  const more = (text: string, earlier: LinkFlags["key"]): string[] => {
    const columns = addFields(text);
    if (columns.length === 0) throw new InvalidArgumentError("Give a column, or --no-key.");
    return [...(earlier || []), ...columns];
  };
  addIndexFlags(link.command("create", { isDefault: true }))
    .description('make the index and fill it; the word "create" may be left out')
    .argument("<table>", "such as lake/sales.reviews, other-catalog:sales.reviews, or a folder or metadata file")
    .option("--text <column>", "search this column by keywords, and embed it unless there is a vector column")
    .option("--vector <column>", "take the vectors from this list of floats")
    .option("--key <columns>", "name a row, with commas between them; by default the table's identifier fields", more)
    .option("--no-key", "name each row by a hash of its values")
    .option("--ref <name>", "follow this branch or tag")
    .option("--model <name>", "the model that embeds texts and queries")
    .option("--dimension <number>", "of the vectors; by default found from them", wholeNumber(1, LIMITS.dimension))
    .addOption(new Option("--metric <metric>", "by default cosine").choices(["cosine", "euclidean", "dot"]))
    .addOption(
      new Option("--language <name>", "of the text, for keyword search; by default english").choices(LANGUAGES),
    )
    .option("--no-wait", "leave filling the index to the server")
    .option("--json", JSON_HELP)
    .addHelpText(
      "after",
      examples(
        "serac link lake/sales.reviews --index shop/reviews --text body --key review_id",
        "serac link s3://lake/photos --index shop/photos --vector clip --allow-location s3://lake",
      ),
    )
    .action(async (table: string, flags: LinkFlags) => {
      await (await import("./actions.js")).link(table, flags);
    });
}
