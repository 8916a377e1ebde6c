import type { Command } from "commander";

export function addMaintenanceCommands(_parent: Command): void {}
