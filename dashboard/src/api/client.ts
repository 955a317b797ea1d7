import { EventSourceParserStream } from "eventsource-parser/stream";
import type { Endpoint, Input, Result, Scope } from "./endpoints";
import type { Problem } from "./schema";
import { currentToken, refuseToken } from "./token";

interface Options<E extends Endpoint> extends Input<E> {
  scope?: Scope;
  signal?: AbortSignal;
}

const UNREACHABLE = "The server cannot be reached. Check that it is still running.";

/** `status` is 0 if no answer came. */
export class ApiError extends Error {
  readonly status: number;

  constructor(message: string, status = 0) {
    super(message);
    this.status = status;
  }
}

export const isGone = (error: Error | null) => error instanceof ApiError && error.status === 404;

const unlessAborted = (signal?: AbortSignal) => (error: unknown) => {
  throw signal?.aborted ? error : new ApiError(UNREACHABLE);
};

export async function send<E extends Endpoint>(endpoint: E, { scope, params, body, signal }: Options<E>) {
  const [method, route] = endpoint.split(" ");
  const query = new URLSearchParams();
  for (const [name, given] of Object.entries({ ...scope, ...params })) {
    for (const value of [given].flat()) if (value != null) query.append(name, String(value));
  }
  const token = currentToken();
  const content = body instanceof Blob ? body : body && new Blob([JSON.stringify(body)], { type: "application/json" });
  const response = await fetch(`api/${route}?${query}`, {
    method,
    headers: { Authorization: `Bearer ${token}` },
    body: content as Blob | undefined,
    signal,
  }).catch(unlessAborted(signal));
  if (response.ok) return response;
  const problem: Problem | null = await response.json().catch(() => null);
  const detail = problem?.detail ?? `The server answered with status ${response.status}.`;
  if (response.status === 401 && token && token === currentToken()) refuseToken(detail);
  throw new ApiError(detail, response.status);
}

export async function call<E extends Endpoint>(endpoint: E, options: Options<E> = {}): Promise<Result<E>> {
  const response = await send(endpoint, options);
  return response.status === 204 ? (undefined as Result<E>) : response.json().catch(unlessAborted(options.signal));
}

/** Read server-sent events through fetch: EventSource cannot send a header, and a token must stay out of URLs. */
export async function* events<E extends Endpoint>(endpoint: E, options: Options<E>) {
  const { body } = await send(endpoint, options);
  const reader = body!.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream()).getReader();
  const next = () => reader.read().catch(unlessAborted(options.signal));
  for (let read = await next(); !read.done; read = await next()) {
    yield { name: read.value.event, data: JSON.parse(read.value.data) as unknown };
  }
}
