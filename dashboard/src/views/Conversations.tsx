import { ChevronLeft, MessagesSquare } from "lucide-react";
import { useRead } from "../api/queries";
import { useViewing } from "../api/viewing";
import { openChat } from "../chat/pane";
import { ViewLink } from "../components/links";
import { Card } from "../components/parts";
import { Empty } from "../components/States";
import { ConversationFacts, ConversationList } from "../conversations/ConversationList";
import { MessageLinks } from "../conversations/MessageLinks";
import { NewMessage, NewMessageButton } from "../conversations/NewMessage";
import { NO_PLACE, Transcript, useTranscript } from "../conversations/Transcript";
import { ForgetButton } from "../detail/Forget";
import { go, href, useRoute } from "../route";

const UNCHOSEN = { ...NO_PLACE, session: undefined };

export function Conversations() {
  const route = useRoute();
  const transcript = useTranscript();
  const session = route.session ?? transcript.data?.session ?? undefined;
  const chosen = Boolean(route.session || route.message);
  return (
    <>
      <div className="actions">
        {chosen && (
          <a className="button narrow-only" href={href({ ...route, ...UNCHOSEN })}>
            <ChevronLeft size={15} /> All conversations
          </a>
        )}
        <NewMessageButton session={session} />
      </div>
      <NewMessage />
      <div className={`split ${chosen ? "chosen" : ""}`}>
        <ConversationList current={session} />
        {chosen ? (
          <Card
            title={<bdi>{session ?? "Conversation"}</bdi>}
            className="reader"
            aside={session && <About session={session} />}
          >
            <Transcript under={(message) => <MessageLinks message={message} />} />
          </Card>
        ) : (
          <div className="card reader">
            <Empty icon={MessagesSquare} title="Choose a conversation" />
          </div>
        )}
      </div>
    </>
  );
}

function About({ session }: { session: string }) {
  const { me, isShared, scope } = useViewing();
  const conversation = useRead("GET conversations", { session, limit: 1 }).data?.items[0];
  if (conversation?.session !== session) return null;
  const { agents } = conversation;
  const carryOn = () => {
    // Without its agent, the model would be given other agents' memories, and they would all see the reply.
    go({ chat: session, agent: scope.agent ?? (agents.length === 1 ? agents[0] : undefined) });
    openChat();
  };
  return (
    <>
      <ConversationFacts conversation={conversation} />
      <ViewLink className="button" to={{ view: "short-term", session }}>
        Buffer
      </ViewLink>
      {me.can_chat && !isShared && (
        <button type="button" onClick={carryOn}>
          Continue
        </button>
      )}
      <ForgetButton target={{ session }} onDone={() => go(UNCHOSEN, { replace: true })}>
        Forget conversation
      </ForgetButton>
    </>
  );
}
