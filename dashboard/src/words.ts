/** The words of the parts that the dashboard shares with the end user's page, which has plainer ones. */

import { createContext } from "react";
import type { Message, PreviewPage } from "./api/schema";

/** The sorts of thing that a removal can take. */
export type Sort = Exclude<keyof PreviewPage, "totals">;

export interface Vocabulary {
  nouns: Record<Sort, [one: string, many: string]>;
  pinned: string;
  speaker: (message: Message) => string;
  /** Where tools are not shown as code: what stands for a call to one, and for its result, until that is opened. */
  tools?: { call: string; result: string };
  explain: (error: Error) => string;
}

export const Words = createContext<Vocabulary>({
  nouns: {
    facts: ["fact", "facts"],
    messages: ["message", "messages"],
    knowledge: ["reference text", "reference texts"],
    procedures: ["procedure", "procedures"],
    episodes: ["episode", "episodes"],
    items: ["item", "items"],
    summaries: ["session summary", "session summaries"],
  },
  pinned: "pinned",
  speaker: (message) => message.name ?? message.role,
  explain: (error) => error.message,
});
