/** The user's conversations. They are named by their dates, since a session's name means nothing to the user. */

import { ChevronLeft } from "lucide-react";
import { Paged } from "../components/Paged";
import { Card, Tag } from "../components/parts";
import { Empty } from "../components/States";
import { Dates, UntilInput, useConversations } from "../conversations/ConversationList";
import { Transcript } from "../conversations/Transcript";
import { ForgetButton } from "../detail/Forget";
import { counted } from "../format";
import { RouteInput } from "../forms/RouteInput";
import { href, useRoute, visit } from "../route";

export function Talks() {
  const { session } = useRoute();
  return session ? <Talk session={session} /> : <List />;
}

function List() {
  const route = useRoute();
  const { pages, narrowed } = useConversations();
  return (
    <Card
      title="Your conversations, word for word"
      aside={
        <>
          <RouteInput field="q" aria-label="Search" placeholder="Search" />
          <UntilInput />
        </>
      }
    >
      <Paged pages={pages} empty={<Empty title={narrowed ? "Nothing matches" : "It has kept no conversations"} />}>
        {(conversations) => (
          <ul className="rows stacked">
            {conversations.map((conversation) => {
              const { session, match, opening, messages } = conversation;
              return (
                <li key={session}>
                  <a
                    className="prose opens"
                    dir="auto"
                    href={href({ ...route, session, message: match?.id, at: match?.at })}
                  >
                    {(match?.text ?? opening) || "A conversation"}
                  </a>
                  <span className="meta">
                    <Dates conversation={conversation} />
                    {counted(messages, "message")}
                  </span>
                </li>
              );
            })}
          </ul>
        )}
      </Paged>
    </Card>
  );
}

function Talk({ session }: { session: string }) {
  const { tab, q, until, page } = useRoute();
  const list = { tab, q, until, page };
  const controls = (
    <>
      <a className="button" href={href(list)}>
        <ChevronLeft size={15} /> All conversations
      </a>
      <ForgetButton target={{ session }} onDone={() => visit(list, { replace: true })}>
        Forget this conversation
      </ForgetButton>
    </>
  );
  return (
    <Card title="One conversation" className="reader" aside={controls}>
      <Transcript
        under={({ id, withdrawn_at }) => (
          <>
            {withdrawn_at && <Tag>Set aside</Tag>}
            <ForgetButton link target={{ id }} />
          </>
        )}
      />
    </Card>
  );
}
