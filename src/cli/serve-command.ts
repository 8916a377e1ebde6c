// The flags of `serac serve`. Each `setting()` can also be given by its variable and in the configuration file.
import type { Command } from "commander";
import { addAdmissionFlags, type AdmissionFlags } from "./admission-flags.js";
import { examples } from "./examples.js";
import { addChatFlags, addStoreFlags, setting, type StoreFlags, wholeNumber } from "./flags.js";

export interface ServeFlags extends StoreFlags, AdmissionFlags {
  readonly host: string;
  readonly port: number;
  readonly json?: boolean;
}

const DEFAULT_PORT = 7420;
const MAX_PORT = 65_535;

export function addServeCommand(program: Command): void {
  const command = addChatFlags(addStoreFlags(program.command("serve")))
    .description("serve S3, S3 Vectors, S3 Tables, an Iceberg catalog and Serac's own API on one port")
    .addOption(
      setting("--port <number>", "0 takes any free port").default(DEFAULT_PORT).argParser(wholeNumber(0, MAX_PORT)),
    )
    .addOption(setting("--host <address>", "the address to listen on").default("127.0.0.1"))
    .option("--json", "when it is ready, print its URL and the console's as JSON");
  addAdmissionFlags(command);
  command
    .addHelpText(
      "after",
      examples(
        "serac serve",
        "serac serve --store s3://my-bucket/serac --disk-cache-size 100GiB",
        "serac serve --store s3://my-bucket/serac --s3-endpoint http://127.0.0.1:9000",
      ),
    )
    .action(async (flags: ServeFlags) => (await import("./serve.js")).serve(flags));
}
