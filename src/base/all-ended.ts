/** Like Promise.all, but it fails only when all have ended, so that the caller may then free what they use. */
export async function allEnded<T extends readonly unknown[] | []>(
  tasks: T,
): Promise<{ -readonly [I in keyof T]: Awaited<T[I]> }> {
  await Promise.allSettled(tasks);
  return Promise.all(tasks);
}
