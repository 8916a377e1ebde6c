const HOUR_MS = 3_600_000;

/**
 * The engine's timers keep no process alive. With no server's socket to do that, a program that waits for background
 * work would exit in the middle of its call.
 */
export async function keepingAlive<Result>(work: () => Promise<Result>): Promise<Result> {
  const timer = setInterval(() => {}, HOUR_MS);
  try {
    return await work();
  } finally {
    clearInterval(timer);
  }
}
