import { skipToken, useQuery } from "@tanstack/react-query";
import { ArrowUp, MessageSquare, Square, X } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { useRead, useViewing } from "../api/queries";
import type { Message, Page, Reply } from "../api/types";
import { SessionSelect, wordsOf } from "../components/Messages";
import { MemoryLink, Prose, Tag } from "../components/parts";
import { Empty, Failure, Loaded } from "../components/States";
import { counted } from "../format";
import { useTurn, type Turn } from "./useTurn";

const OWN_SESSION = "dashboard";

/** Once opened it stays mounted, so that closing the pane does not cut a reply short. */
export function Chat({ open, onClose }: { open: boolean; onClose: () => void }) {
  const { me } = useViewing();
  const [session, setSession] = useState(OWN_SESSION);
  const [opened, setOpened] = useState(open);
  const pane = useRef<HTMLElement>(null);
  if (open && !opened) setOpened(true);
  useEffect(() => {
    if (open) (pane.current?.querySelector("textarea") ?? pane.current?.querySelector("button"))?.focus();
  }, [open]);
  if (!opened) return null;
  return (
    <aside
      ref={pane}
      className="chat"
      aria-label="Chat"
      hidden={!open}
      onKeyDown={(event) => event.key === "Escape" && onClose()}
    >
      <header>
        <h2>Chat</h2>
        {me.can_chat && (
          <SessionSelect value={session} onChange={setSession} extra={{ value: OWN_SESSION, label: OWN_SESSION }} />
        )}
        <button type="button" className="icon" aria-label="Close chat" onClick={onClose}>
          <X size={18} />
        </button>
      </header>
      {me.can_chat ? (
        <Conversation key={session} session={session} />
      ) : (
        <Empty icon={MessageSquare} title="This server has no model">
          Start it with <code>OPENAI_API_KEY</code>, <code>OPENROUTER_API_KEY</code> or <code>--llm</code> to chat.
          Everything else works without one.
        </Empty>
      )}
    </aside>
  );
}

function Conversation({ session }: { session: string }) {
  const { user } = useViewing();
  const stored = useRead<Page<Message, string>>("messages", { session, limit: 50 });
  const reply = useQuery<Reply>({ queryKey: [user, "reply", session], queryFn: skipToken }).data;
  const { turn, send, stop } = useTurn(session);
  const [draft, setDraft] = useState("");
  const busy = turn !== null && !turn.error;
  const submit = () => {
    if (busy || !draft.trim()) return;
    void send(draft);
    setDraft("");
  };
  return (
    <>
      <div className="scroller">
        <div className="bubbles" role="log" aria-label="Conversation" aria-busy={busy}>
          <Loaded query={stored}>
            {({ items }) =>
              items.length || turn ? (
                items.toReversed().map((message) => (
                  <div key={message.id} className={`turn ${message.role}`}>
                    <Prose text={wordsOf(message)} most={6000} />
                    {message.id === reply?.id && <Used reply={reply} />}
                  </div>
                ))
              ) : (
                <Empty icon={MessageSquare} title="Talk as this user">
                  What you send is stored in their memory, and learned from.
                </Empty>
              )
            }
          </Loaded>
          {turn && <Unfinished turn={turn} newest={stored.data?.items ?? []} />}
          {turn?.error && <Failure error={turn.error} retry={() => send(turn.text, turn.id)} />}
        </div>
      </div>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          submit();
        }}
      >
        <textarea
          aria-label="Message"
          placeholder="Send a message"
          dir="auto"
          rows={2}
          value={draft}
          onChange={(event) => setDraft(event.target.value)}
          onKeyDown={(event) => {
            if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing) return;
            event.preventDefault();
            submit();
          }}
        />
        <button
          type="button"
          className="primary icon"
          aria-label={busy ? "Stop" : "Send"}
          onClick={busy ? stop : submit}
        >
          {busy ? <Square size={13} /> : <ArrowUp size={17} />}
        </button>
      </form>
    </>
  );
}

/** The parts of a turn that the live list of messages does not show yet. */
function Unfinished({ turn, newest }: { turn: Turn; newest: Message[] }) {
  const [last] = newest;
  const place = newest.findIndex((message) => message.id === turn.id);
  if (place > 0 && last?.role === "assistant") return null;
  const asked = place >= 0 || (last?.role === "user" && last.content === turn.text);
  return (
    <>
      {!asked && (
        <div className="turn user">
          <Prose text={turn.text} most={6000} />
        </div>
      )}
      {(turn.answer || !turn.error) && (
        <div className={`turn assistant ${turn.error ? "" : "writing"}`}>
          <Prose text={turn.answer} most={Infinity} />
        </div>
      )}
    </>
  );
}

function Used({ reply: { context } }: { reply: Reply }) {
  return (
    <details>
      <summary>
        Given {counted(context.hits.length, "memory", "memories")} in {counted(context.tokens, "token")}
      </summary>
      <ul className="rows brief">
        {context.hits.map((hit) => (
          <li key={hit.id}>
            <Tag tone={hit.kind}>{hit.kind}</Tag>
            <MemoryLink id={hit.id} text={hit.text} />
          </li>
        ))}
      </ul>
    </details>
  );
}
