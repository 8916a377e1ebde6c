// A Node server that is short of CPU queues its requests in the kernel, where nothing counts, times or refuses them, and
// it accepts one connection a turn of its event loop. So only a few requests start in each turn. The turns stay short,
// the sockets are read at once, and the backlog forms in a queue of our own.

const MAX_STARTS = 32;
/** Divided by the length of recent turns, it gives the starts of the next: 32 at 5 ms, 4 at 40 ms, none past 160 ms. */
const STARTS_TIMES_MS = 160;
/** While connections keep coming, so many turns in a row start nothing, and only accept. */
const MAX_ACCEPTING_TURNS = 32;

export interface TurnTaker {
  /** Requests under way, whose work may be what makes the turns long. */
  readonly used: number;
  readonly waiting: number;
  /** False if none could start. */
  startNext(): boolean;
}

export class Turns {
  /** Averaged over the last few in which requests started or waited. */
  private turnMs = 0;
  private startsLeft = MAX_STARTS;
  private beganAtMs: number | undefined;
  private hasAccepted = false;
  private acceptingTurns = 0;
  private readonly takers: TurnTaker[] = [];

  add(taker: TurnTaker): void {
    this.takers.push(taker);
  }

  /** More may wait behind it, unseen, and each needs a turn of its own. */
  onConnection(): void {
    this.hasAccepted = true;
  }

  tryStart(): boolean {
    if (this.beganAtMs === undefined) {
      this.beganAtMs = performance.now();
      setImmediate(this.endTurn);
    }
    if (this.startsLeft === 0) return false;
    this.startsLeft--;
    return true;
  }

  private readonly endTurn = (): void => {
    const { takers } = this;
    // A turn that only accepted says nothing of what requests cost.
    if (this.acceptingTurns === 0) this.turnMs = (this.turnMs + performance.now() - this.beganAtMs!) / 2;
    this.beganAtMs = undefined;
    const mayAccept = this.hasAccepted && this.acceptingTurns < MAX_ACCEPTING_TURNS;
    this.acceptingTurns = mayAccept && takers.some(({ waiting }) => waiting > 0) ? this.acceptingTurns + 1 : 0;
    this.hasAccepted = false;
    // If little is under way, the turns are long for another reason, and holding back would not shorten them.
    const least = takers.reduce((sum, { used }) => sum + used, 0) < MAX_STARTS ? 1 : 0;
    const starts = Math.max(least, Math.min(MAX_STARTS, Math.floor(STARTS_TIMES_MS / this.turnMs)));
    this.startsLeft = this.acceptingTurns > 0 ? 0 : starts;
    // Each kind of request comes first in its turn.
    takers.push(takers.shift()!);
    for (let hasStarted = true; hasStarted;) {
      hasStarted = false;
      for (const taker of takers) if (taker.startNext()) hasStarted = true;
    }
    // None has started or asked to, so no turn's end is due that would lift the hold.
    if (this.beganAtMs === undefined) [this.acceptingTurns, this.startsLeft] = [0, Math.max(1, starts)];
  };
}
