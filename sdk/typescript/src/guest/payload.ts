/** How the bindings carry the error of a WIT `result`, in both directions. */
export interface Carrier<T> {
  payload: T;
}

/** The error of a failed import. Anything else that was thrown is thrown again. */
export function payloadOf<T>(thrown: unknown): T {
  if (typeof thrown === "object" && thrown !== null && "payload" in thrown) return thrown.payload as T;
  throw thrown;
}

export function carry<T>(payload: T): Carrier<T> {
  return { payload };
}
