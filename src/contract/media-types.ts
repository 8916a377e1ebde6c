/** Of each kind of body that an endpoint takes or gives. Bytes may have a type of their own. */
export const MEDIA_TYPES = {
  bytes: "application/octet-stream",
  arrow: "application/vnd.apache.arrow.stream",
  events: "text/event-stream",
} as const;
