import { EventSourceParserStream } from "eventsource-parser/stream";
import { currentToken, setToken } from "./token";

export type Params = Record<string, string | number | boolean | null | undefined>;

interface Options {
  method?: "GET" | "POST" | "DELETE";
  params?: Params;
  body?: unknown;
  signal?: AbortSignal;
}

const UNREACHABLE = "The server cannot be reached. Check that agent-memory serve is still running.";

export class ApiError extends Error {
  readonly status: number;

  constructor(message: string, status = 0) {
    super(message);
    this.status = status;
  }
}

export async function send(path: string, { method, params = {}, body, signal }: Options): Promise<Response> {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(params)) if (value != null) query.set(name, String(value));
  const token = currentToken();
  const response = await fetch(`api/${path}?${query}`, {
    method: method ?? (body ? "POST" : "GET"),
    headers: { Authorization: `Bearer ${token}`, ...(body ? { "Content-Type": "application/json" } : {}) },
    body: body ? JSON.stringify(body) : undefined,
    signal,
  }).catch((error) => {
    throw signal?.aborted ? error : new ApiError(UNREACHABLE);
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => null);
  const detail: string = problem?.detail ?? `The server answered with status ${response.status}.`;
  if (response.status === 401 && token && token === currentToken()) setToken(null, detail);
  throw new ApiError(detail, response.status);
}

export async function call<T>(path: string, options: Options = {}): Promise<T> {
  const response = await send(path, options);
  return response.status === 204 ? (undefined as T) : response.json();
}

/** Read server-sent events through fetch: EventSource cannot send a header, and a token must stay out of URLs. */
export async function* events(path: string, options: Options): AsyncGenerator<{ name?: string; data: unknown }> {
  const { body } = await send(path, options);
  const reader = body!.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream()).getReader();
  const next = () =>
    reader.read().catch((error) => {
      throw options.signal?.aborted ? error : new ApiError(UNREACHABLE);
    });
  for (let read = await next(); !read.done; read = await next()) {
    yield { name: read.value.event, data: JSON.parse(read.value.data) };
  }
}
