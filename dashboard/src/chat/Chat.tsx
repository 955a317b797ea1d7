import { MessageSquare, X } from "lucide-react";
import { useEffect, useRef } from "react";
import { useRead } from "../api/queries";
import { useViewing } from "../api/viewing";
import { inConversation, ViewLink } from "../components/links";
import { Empty, Loaded } from "../components/States";
import { Bubble } from "../conversations/Bubble";
import { MessageLinks } from "../conversations/MessageLinks";
import { OtherAgent } from "../conversations/OtherAgent";
import { SessionPicker } from "../conversations/SessionPicker";
import { go } from "../route";
import { Composer } from "./Composer";
import { closeChat, useChatSession } from "./pane";
import { isIn, useRunning, useTurns } from "./turns";
import { Unfinished } from "./Unfinished";

export function Chat({ onClose }: { onClose: () => void }) {
  const { me } = useViewing();
  const session = useChatSession();
  const pane = useRef<HTMLElement>(null);
  useEffect(() => {
    (pane.current!.querySelector("textarea") ?? pane.current!.querySelector("button"))?.focus();
  }, [session]);
  return (
    <aside ref={pane} className="chat" aria-label="Chat" onKeyDown={(event) => event.key === "Escape" && onClose()}>
      <header>
        <h2>Chat</h2>
        {me.can_chat && <SessionPicker value={session} onChange={(chat) => go({ chat })} canStart />}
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
  const { scope } = useViewing();
  const stored = useRead("GET transcript", { session, limit: 50 });
  const turns = useTurns().filter((turn) => isIn(turn, scope, session));
  const running = useRunning();
  const busy = turns.some((turn) => turn.id in running);
  return (
    <>
      <div className="scroller">
        <div className="bubbles" role="log" aria-label="Conversation" aria-busy={busy}>
          <Loaded query={stored}>
            {({ messages, older }) => (
              <>
                {older && messages[0] && (
                  <ViewLink className="button" to={inConversation(messages[0])} onClick={closeChat}>
                    Read the earlier messages
                  </ViewLink>
                )}
                {messages.map((message) => (
                  <Bubble key={message.id} message={message}>
                    <MessageLinks message={message} />
                  </Bubble>
                ))}
                {!messages.length && !turns.length && (
                  <Empty icon={MessageSquare} title="Talk as this user">
                    What you send is stored in their memory, and learned from.
                  </Empty>
                )}
              </>
            )}
          </Loaded>
          {turns.map((turn) => (
            <Unfinished
              key={turn.id}
              turn={turn}
              shown={(!stored.isError && stored.data?.messages) || []}
              busy={busy}
            />
          ))}
          <OtherAgent session={session} />
        </div>
      </div>
      <Composer session={session} busy={busy} />
    </>
  );
}
