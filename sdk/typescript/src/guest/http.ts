/** One whole request and response over `wasi:http`. Unlike `fetch`, it tells why one failed. */

import { handle } from "wasi:http/outgoing-handler@0.2.10";
import { Fields, type IncomingResponse, OutgoingBody, OutgoingRequest, type Variant } from "wasi:http/types@0.2.10";
import { toBytes } from "../bytes.ts";
import type { HttpRequest, HttpResponse } from "../context.ts";
import { type ErrorKind, HostError } from "../failure.ts";
import { carry, payloadOf } from "./payload.ts";

// The most that `blocking-write-and-flush` takes.
const WRITE_CHUNK = 4096;
const READ_CHUNK = 65536n;
const DISPOSE = Symbol.dispose ?? Symbol.for("dispose");

/** The host allows few resources at once, so none may wait for the garbage collector. */
function using<Resource, T>(resource: Resource, use: (resource: Resource) => T): T {
  try {
    return use(resource);
  } finally {
    (resource as Record<symbol, () => void>)[DISPOSE]?.();
  }
}

export function send({ method = "GET", url, headers = {}, body = "" }: HttpRequest): HttpResponse {
  // The URL stays out of messages, because it may hold a token.
  const error = (kind: ErrorKind, cause: string) => new HostError(kind, `${method} request: ${cause}`);
  let outgoing: OutgoingRequest;
  try {
    outgoing = head(method, new URL(url), headers);
  } catch {
    throw error("invalid", "the method, a header or the URL, which must be http:// or https://, is malformed");
  }
  try {
    return exchange(outgoing, toBytes(body));
  } catch (thrown) {
    const { tag, val } = payloadOf<Variant | undefined>(thrown) ?? { tag: "the connection broke" };
    if (tag === "HTTP-request-denied") throw error("denied", "the URL is not in permissions.http");
    throw error("unavailable", typeof val === "string" ? val : tag);
  }
}

function head(method: string, url: URL, headers: Record<string, string>): OutgoingRequest {
  if (!/^https?:$/.test(url.protocol) || url.username || url.password) throw new TypeError("unusable URL");
  const outgoing = new OutgoingRequest(
    Fields.fromList(Object.entries(headers).map(([name, value]) => [name, toBytes(value)])),
  );
  outgoing.setMethod({ tag: "other", val: method });
  outgoing.setScheme({ tag: url.protocol === "https:" ? "HTTPS" : "HTTP" });
  outgoing.setAuthority(url.host);
  outgoing.setPathWithQuery(url.pathname + url.search);
  return outgoing;
}

function exchange(outgoing: OutgoingRequest, content: Uint8Array): HttpResponse {
  const body = outgoing.body();
  return using(handle(outgoing, undefined), (pending) => {
    const sent = write(body, content);
    using(pending.subscribe(), (ready) => ready.block());
    const answer = pending.get()?.val;
    // A request that was refused also fails to send, and the refusal says more.
    if (answer?.tag !== "ok" || !sent) throw carry(answer?.tag === "err" ? answer.val : undefined);
    return using(answer.val, (response) => ({
      status: response.status(),
      headers: headersOf(response),
      body: read(response),
    }));
  });
}

function write(body: OutgoingBody, content: Uint8Array): boolean {
  try {
    using(body.write(), (stream) => {
      for (let start = 0; start < content.length; start += WRITE_CHUNK) {
        stream.blockingWriteAndFlush(content.slice(start, start + WRITE_CHUNK));
      }
    });
    OutgoingBody.finish(body, undefined);
    return true;
  } catch (thrown) {
    payloadOf(thrown);
    return false;
  }
}

function headersOf(response: IncomingResponse): Record<string, string> {
  const values = new Map<string, string[]>();
  for (const [name, value] of using(response.headers(), (fields) => fields.entries())) {
    values.set(name.toLowerCase(), [...(values.get(name.toLowerCase()) ?? []), new TextDecoder().decode(value)]);
  }
  return Object.fromEntries(Array.from(values, ([name, each]) => [name, each.join(", ")]));
}

function read(response: IncomingResponse): Uint8Array {
  const chunks: Uint8Array[] = [];
  try {
    using(response.consume(), (body) =>
      using(body.stream(), (stream) => {
        for (;;) chunks.push(stream.blockingRead(READ_CHUNK));
      }),
    );
  } catch (thrown) {
    if (payloadOf<Variant | undefined>(thrown)?.tag !== "closed") throw carry(undefined);
  }
  const whole = new Uint8Array(chunks.reduce((sum, chunk) => sum + chunk.length, 0));
  let start = 0;
  for (const chunk of chunks) {
    whole.set(chunk, start);
    start += chunk.length;
  }
  return whole;
}
