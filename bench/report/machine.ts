import { availableParallelism, cpus, loadavg, totalmem } from "node:os";

export interface Machine {
  readonly cpu: string;
  readonly cores: number;
  readonly memoryBytes: number;
  readonly system: string;
  readonly node: string;
  /** Over the minute before the run. Other work on the machine makes the times unreliable. */
  readonly load: number;
}

export function describeMachine(): Machine {
  return {
    cpu: cpus()[0]?.model.trim() ?? "an unknown CPU",
    cores: availableParallelism(),
    memoryBytes: Math.min(totalmem(), process.constrainedMemory() || Infinity),
    system: `${process.platform} ${process.arch}`,
    node: process.versions.node,
    load: loadavg()[0]!,
  };
}

export function machineLine({ cpu, cores, memoryBytes, system, node, load }: Machine): string {
  return (
    `${cpu}, ${cores} cores, ${(memoryBytes / 2 ** 30).toFixed(0)} GiB, ${system}, Node ${node}. ` +
    `Load average before the run: ${load.toFixed(2)}.`
  );
}
