/** The ways in which a call fails. */

import type { Event, Json } from "./response.ts";

export type ErrorKind = "denied" | "not-found" | "invalid" | "unavailable";

interface FailureOptions {
  /** Wait for the parent, or something that the call read, to change, instead of retrying. */
  permanent?: boolean;
  /** Of the condition and the Event, in UpperCamelCase. */
  reason?: string;
  /** A status to write all the same. */
  status?: Json;
  events?: Event[];
  /** As in a response. */
  memo?: string;
}

/** Fails the call. The host reports it on the parent, and writes and prunes no child. */
export class Failure extends Error {
  override name = "Failure";
  permanent: boolean;
  reason: string | undefined;
  status: Json | undefined;
  events: Event[];
  memo: string | undefined;

  constructor(message: string, options: FailureOptions = {}) {
    super(message);
    this.permanent = options.permanent ?? false;
    this.reason = options.reason;
    this.status = options.status;
    this.events = options.events ?? [];
    this.memo = options.memo;
  }
}

/** The host could not answer a read, a fetch or a request. The message names the remedy. */
export class HostError extends Failure {
  override name = "HostError";
  readonly kind: ErrorKind;

  constructor(kind: ErrorKind, message: string) {
    super(message, kind === "denied" ? { reason: "Forbidden" } : { permanent: kind === "invalid" });
    this.kind = kind;
  }
}

/** A tool rejected its input, or `needs` further sources to be mounted. */
export class ToolError extends Failure {
  override name = "ToolError";
  readonly needs: string[];

  constructor(message: string, needs: string[] = []) {
    super(message, { permanent: true });
    this.needs = needs;
  }
}
