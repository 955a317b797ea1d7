/** Sending one chat message, and following its answer as it streams. */

import { useQueryClient } from "@tanstack/react-query";
import { useEffect, useRef, useState } from "react";
import { events } from "../api/client";
import { useViewing } from "../api/queries";

export interface Turn {
  id: string;
  text: string;
  answer: string;
  error?: Error;
}

// crypto.randomUUID is missing on plain HTTP to another machine.
const newId = () => `chat-${crypto.getRandomValues(new BigUint64Array(1))[0]!.toString(16)}`;

export function useTurn(session: string) {
  const { user } = useViewing();
  const client = useQueryClient();
  const [turn, setTurn] = useState<Turn | null>(null);
  const abort = useRef<AbortController>(null);
  useEffect(() => () => abort.current?.abort(), []);

  /** With the id of a failed turn it is a retry, and the message is not stored twice. */
  async function send(text: string, id = newId()) {
    const { signal } = (abort.current = new AbortController());
    let answer = "";
    setTurn({ id, text, answer });
    try {
      const body = { text, session, id };
      for await (const { name, data } of events("chat/stream", { params: { user }, body, signal })) {
        if (name === "piece") setTurn({ id, text, answer: (answer += data as string) });
        if (name === "error") throw new Error((data as { detail: string }).detail);
        if (name === "reply") {
          client.setQueryData([user, "reply", session], data);
          await client.invalidateQueries({ queryKey: [user, "messages"] });
          return setTurn(null);
        }
      }
      throw new Error("The connection ended before the reply did.");
    } catch (error) {
      setTurn({ id, text, answer, error: signal.aborted ? new Error("You stopped the reply.") : (error as Error) });
    }
  }

  return { turn, send, stop: () => abort.current?.abort() };
}
