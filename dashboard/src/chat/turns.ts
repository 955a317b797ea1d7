/** Messages that have no stored reply yet. They live outside the views, so that moving about cuts none short. */

import type { QueryClient } from "@tanstack/react-query";
import { useSyncExternalStore } from "react";
import { events } from "../api/client";
import type { Scope } from "../api/endpoints";
import type { Problem } from "../api/schema";
import { ownerOf } from "../api/viewing";
import { keep, kept, useKept } from "../kept";
import { signal } from "../signal";

export interface Turn {
  id: string;
  scope: Scope;
  session: string;
  text: string;
  /** Why it has no reply, if it is not running. It is set from the start, since a reload leaves no time to. */
  failure: string;
}

const TURNS = "turns";
const NONE: Turn[] = [];
const changed = signal();
let running: Record<string, { answer: string; abort: AbortController }> = {};

// crypto.randomUUID is missing on plain HTTP to another machine.
const newId = () => `chat-${crypto.getRandomValues(new BigUint64Array(1))[0]!.toString(16)}`;

export const useTurns = () => useKept<Turn[]>(TURNS) ?? NONE;
export const useRunning = () => useSyncExternalStore(changed.subscribe, () => running);

export const isIn = (turn: Turn, scope: Scope, session: string) =>
  ownerOf(turn.scope) === ownerOf(scope) && turn.scope.agent === scope.agent && turn.session === session;

const edit = (change: (turns: Turn[]) => Turn[]) => keep(TURNS, change(kept<Turn[]>(TURNS) ?? []));

export const discard = (id: string) => edit((turns) => turns.filter((turn) => turn.id !== id));
export const discardAllOf = (owner: string) => edit((turns) => turns.filter((turn) => ownerOf(turn.scope) !== owner));
export const stop = (id: string) => running[id]?.abort.abort();

function setRunning(id: string, state?: (typeof running)[string]) {
  const { [id]: _, ...others } = running;
  running = state ? { ...others, [id]: state } : others;
  changed.notify();
}

/** With the id of a failed turn it is a retry, and the message is not stored twice. */
export async function send(client: QueryClient, given: Omit<Turn, "id" | "failure"> & { id?: string }) {
  const { id = newId(), scope, session, text } = given;
  const abort = new AbortController();
  const turn = { id, scope, session, text, failure: "The page was closed before the reply came." };
  let answer = "";
  setRunning(id, { answer, abort });
  edit((turns) => [...turns.filter((other) => other.id !== id), turn]);
  try {
    const body = { text, session, id };
    for await (const { name, data } of events("POST chat/stream", { scope, body, signal: abort.signal })) {
      if (name === "piece") setRunning(id, { answer: (answer += data as string), abort });
      if (name === "error") throw new Error((data as Problem).detail);
      if (name === "reply") {
        await client.invalidateQueries({ queryKey: [ownerOf(scope), "GET transcript"] });
        return discard(id);
      }
    }
    throw new Error("The connection ended before the reply did.");
  } catch (error) {
    const failure = abort.signal.aborted ? "You stopped the reply." : (error as Error).message;
    edit((turns) => turns.map((other) => (other.id === id ? { ...other, failure } : other)));
  } finally {
    setRunning(id);
  }
}
