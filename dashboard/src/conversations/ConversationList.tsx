import { MessagesSquare, Search } from "lucide-react";
import { use } from "react";
import { usePages } from "../api/paging";
import { useRead } from "../api/queries";
import type { Conversation } from "../api/schema";
import { Paged } from "../components/Paged";
import { AgentTag, Card, Time } from "../components/parts";
import { Empty } from "../components/States";
import { counted } from "../format";
import { RouteInput } from "../forms/RouteInput";
import { frameOf, href, useRoute } from "../route";
import { endOf, formatted, Zone } from "../time";

export function Dates({ conversation: { first_at, last_at } }: { conversation: Conversation }) {
  const zone = use(Zone);
  return (
    <span>
      {formatted(first_at, "day", zone) !== formatted(last_at, "day", zone) && (
        <>
          <Time at={first_at} to="day" /> –{" "}
        </>
      )}
      <Time at={last_at} to="day" />
    </span>
  );
}

/** Return a function that puts the session with this very name first, since "chat 1" also finds every "chat 1…". */
export function useNamedFirst(name: string, until?: string) {
  const named = useRead("GET conversations", { session: name, until, limit: 1 }, { enabled: name !== "" });
  const exact = named.data?.items.find(({ session }) => session === name);
  return (found: Conversation[]) => (exact ? [exact, ...found.filter(({ session }) => session !== name)] : found);
}

/** The conversations that the address asks for. */
export function useConversations() {
  const { q, until } = useRoute();
  const params = { contains: q, until: endOf(until, use(Zone)) };
  const pages = usePages("GET conversations", params, 20, { cursor: "before" });
  return { pages, narrowed: Boolean(q || params.until) };
}

export const UntilInput = () => (
  <label>
    Ended by <RouteInput field="until" type="date" max="8999-12-31" />
  </label>
);

export function ConversationFacts({ conversation }: { conversation: Conversation }) {
  return (
    <span className="meta">
      <Dates conversation={conversation} />
      <span>{counted(conversation.messages, "message")}</span>
      {conversation.agents.map((agent) => (
        <AgentTag key={agent} agent={agent} />
      ))}
    </span>
  );
}

export function ConversationList({ current }: { current: string | undefined }) {
  const route = useRoute();
  const { view, q, until, page } = route;
  const { pages, narrowed } = useConversations();
  const namedFirst = useNamedFirst(page ? "" : (q ?? "").trim(), endOf(until, use(Zone)));
  const empty = narrowed ? (
    <Empty icon={Search} title="No conversation matches" />
  ) : (
    <Empty icon={MessagesSquare} title="No conversations yet">
      One starts with the first message.
    </Empty>
  );
  return (
    <Card
      title="Latest first"
      className="list"
      aside={
        <>
          <RouteInput field="q" aria-label="Search conversations" placeholder="Name or words" />
          <UntilInput />
        </>
      }
    >
      <Paged pages={pages} empty={empty}>
        {(conversations) => (
          <ul className="rows stacked">
            {namedFirst(conversations).map((conversation) => {
              const { session, match, opening } = conversation;
              const to = { ...frameOf(route), view, q, until, page, session, message: match?.id, at: match?.at };
              return (
                <li key={session}>
                  <a className="opens name" dir="auto" href={href(to)} aria-current={session === current}>
                    {session}
                  </a>
                  <p className="prose muted" dir="auto">
                    {match?.text ?? opening}
                  </p>
                  <ConversationFacts conversation={conversation} />
                </li>
              );
            })}
          </ul>
        )}
      </Paged>
    </Card>
  );
}
