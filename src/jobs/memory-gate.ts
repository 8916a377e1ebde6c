/** Admits work in the order of its coming, while its memory fits. Work that would never fit runs alone. */
export class MemoryGate {
  private heldBytes = 0;
  private readonly waiting: { bytes: number; admit(): void }[] = [];

  constructor(private readonly capacityBytes: number) {}

  async hold<T>(bytes: number, work: () => Promise<T>): Promise<T> {
    await new Promise<void>((admit) => {
      this.waiting.push({ bytes, admit });
      this.admitNext();
    });
    try {
      return await work();
    } finally {
      this.heldBytes -= bytes;
      this.admitNext();
    }
  }

  private admitNext(): void {
    for (let next; (next = this.waiting[0]); this.waiting.shift()) {
      if (this.heldBytes > 0 && this.heldBytes + next.bytes > this.capacityBytes) return;
      this.heldBytes += next.bytes;
      next.admit();
    }
  }
}
