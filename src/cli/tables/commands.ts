import type { Command } from "commander";

export function addTableCommands(_parent: Command): void {}
