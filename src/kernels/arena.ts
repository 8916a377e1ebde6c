import { GIB, KIB, roundUp } from "../base/bytes.js";
import { invariant, SeracError } from "../base/errors.js";
import type { Address, Kernels } from "./exports.js";
import { instantiateKernels, type KernelSet, kernelSet } from "./kernel-set.js";

export interface Block {
  readonly arena: Arena;
  readonly address: Address;
  readonly size: number;
}

const PAGE_BYTES = 64 * KIB;
/** Addresses stay below 2^31, where JavaScript and WebAssembly agree on their sign. */
const MAX_BYTES = 2 * GIB;
const ALIGNMENT = 64;

/**
 * One WebAssembly memory, the kernels that work on it, and a first-fit allocator.
 *
 * The memory is of the shared kind, because growing such a memory leaves earlier views of it valid.
 */
export class Arena {
  readonly kernels: Kernels;
  /** Views of the whole memory. They are replaced when it grows, so read them again after allocating. */
  u8!: Uint8Array;
  u32!: Uint32Array;
  i32!: Int32Array;
  f32!: Float32Array;
  f64!: Float64Array;
  usedBytes = 0;

  private readonly memory = new WebAssembly.Memory({ initial: 1, maximum: MAX_BYTES / PAGE_BYTES, shared: true });
  /** Free ranges below `top`, in address order, none touching another. */
  private readonly holes: { address: Address; size: number }[] = [];
  /** The first page is left to the module, so that address 0 can mean "none". */
  private top = PAGE_BYTES;

  constructor(set: KernelSet = kernelSet()) {
    this.kernels = instantiateKernels(this.memory, set);
    this.refreshViews();
  }

  /** The extent of the memory in use, holes included. */
  get spanBytes(): number {
    return this.top;
  }

  hasHoleFor(bytes: number): boolean {
    return this.holes.some((hole) => hole.size >= bytes + ALIGNMENT);
  }

  /** The block's bytes are not cleared. */
  allocate(bytes: number): Block {
    const size = roundUp(Math.max(bytes, 1), ALIGNMENT);
    const address = this.takeHole(size) ?? this.extend(size);
    this.usedBytes += size;
    return { arena: this, address, size };
  }

  free(block: Block): void {
    invariant(block.arena === this, "a block is freed by its own arena");
    this.usedBytes -= block.size;
    let { address, size } = block;
    let at = this.holes.findIndex((hole) => hole.address > address);
    if (at < 0) at = this.holes.length;
    const next = this.holes[at];
    if (next?.address === address + size) size += this.holes.splice(at, 1)[0]!.size;
    const previous = at > 0 ? this.holes[at - 1] : undefined;
    if (previous && previous.address + previous.size === address) {
      address = previous.address;
      size += this.holes.splice(--at, 1)[0]!.size;
    }
    if (address + size === this.top) this.top = address;
    else this.holes.splice(at, 0, { address, size });
  }

  bytes(address: Address, count: number): Uint8Array {
    return this.u8.subarray(address, address + count);
  }

  words(address: Address, count: number): Uint32Array {
    return this.u32.subarray(address / 4, address / 4 + count);
  }

  floats(address: Address, count: number): Float32Array {
    return this.f32.subarray(address / 4, address / 4 + count);
  }

  private takeHole(size: number): Address | undefined {
    const at = this.holes.findIndex((hole) => hole.size >= size);
    if (at < 0) return undefined;
    const hole = this.holes[at]!;
    hole.address += size;
    hole.size -= size;
    if (hole.size === 0) this.holes.splice(at, 1);
    return hole.address - size;
  }

  private extend(size: number): Address {
    const end = this.top + size;
    if (end > MAX_BYTES) throw new SeracError("unavailable", `no room for ${size} more bytes of search memory`);
    if (end > this.u8.length) {
      // Pages cost nothing until they are touched, so grow in large steps.
      const wanted = Math.min(MAX_BYTES, roundUp(Math.max(end, this.u8.length * 2), PAGE_BYTES));
      this.memory.grow((wanted - this.u8.length) / PAGE_BYTES);
      this.refreshViews();
    }
    this.top = end;
    return end - size;
  }

  private refreshViews(): void {
    const { buffer } = this.memory;
    this.u8 = new Uint8Array(buffer);
    this.u32 = new Uint32Array(buffer);
    this.i32 = new Int32Array(buffer);
    this.f32 = new Float32Array(buffer);
    this.f64 = new Float64Array(buffer);
  }
}
