/** Running the search that the address describes. */

import { call } from "../api/client";
import type { Scope } from "../api/endpoints";
import type { Context, Hit, RecallQuery, ShortTerm } from "../api/schema";
import { objectIn } from "../forms/Fields";
import type { Route } from "../route";
import { endOf, startOf } from "../time";

export interface Search {
  scope: Scope;
  asked: Route;
  zone: string;
  /** The session that the query is taken to be said in. */
  chat: string;
  /** Chat's own budget. */
  tokens: number;
  ranking: boolean;
}

export type Found = { hits: Hit[] } | { context: Context; short_term?: ShortTerm };

const RANKED = 50;

/** Chat can filter only by metadata. */
export const fitsChat = ({ kind, role, topic, session, since, until }: Route) =>
  !(kind || role || topic || session || since || until);

export async function search({ scope, asked, zone, chat, tokens, ranking }: Search, store: boolean): Promise<Found> {
  const { q: query = "", kind, role, topic, session } = asked;
  const where = objectIn(asked.where, "The filter on metadata");
  const max_tokens = asked.budget ? Number(asked.budget) : tokens;
  const body = {
    query,
    store,
    where,
    topic,
    session,
    kinds: (kind ? [kind] : null) as RecallQuery["kinds"],
    roles: (role ? [role] : null) as RecallQuery["roles"],
    since: startOf(asked.since, zone),
    until: endOf(asked.until, zone),
  };
  if (ranking) return { hits: await call("POST recall", { scope, body: { ...body, k: RANKED } }) };
  if (!fitsChat(asked)) return { context: await call("POST context", { scope, body: { ...body, max_tokens } }) };
  return call("POST chat/preview", { scope, body: { text: query, session: chat, where, max_tokens, store } });
}
