import { type Command, Option } from "commander";
import { PEER_NAMES, type PeerName } from "../../dist/bench/peers/peers.js";
import { type Part, PARTS } from "../../dist/bench/search/compare.js";
import { someOf } from "../../dist/cli/bench-flags.js";

const DATA_NAMES = ["text", "fashion"] as const;

export interface SearchFlags {
  readonly data?: readonly (typeof DATA_NAMES)[number][];
  readonly peers?: readonly PeerName[];
  readonly parts?: readonly Part[];
  readonly keep?: "peers" | "all";
}

export function addSearchFlags(command: Command): Command {
  const parsePeers = (text: string): PeerName[] => (text === "none" ? [] : someOf(PEER_NAMES)(text));
  return command
    .option("--data <names>", `search, filters: some of ${DATA_NAMES.join(",")}`, someOf(DATA_NAMES))
    .option("--peers <names>", `search, scale: none, or some of ${PEER_NAMES.join(",")}`, parsePeers)
    .option("--parts <names>", `search: some of ${PARTS.join(",")}`, someOf(PARTS))
    .addOption(
      new Option("--keep <indexes>", "search, scale: reuse these indexes, in .cache/bench/indexes").choices([
        "peers",
        "all",
      ]),
    );
}
