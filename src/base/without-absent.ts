/** A copy without the properties that are undefined, so that a reply is the same in this process as after JSON. */
export function withoutAbsent<Reply extends object>(reply: Reply): Reply {
  const present: Partial<Reply> = {};
  for (const name in reply) if (reply[name] !== undefined) present[name] = reply[name];
  // Only an optional property can be undefined.
  return present as Reply;
}
