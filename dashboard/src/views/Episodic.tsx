import { History } from "lucide-react";
import { usePages } from "../api/paging";
import { useRead } from "../api/queries";
import { MemoryLink, Tabs } from "../components/links";
import { Messages } from "../components/Messages";
import { Paged } from "../components/Paged";
import { AgentTag, Card, Time } from "../components/parts";
import { Empty } from "../components/States";
import { SessionPicker } from "../conversations/SessionPicker";
import { counted } from "../format";
import { go, useRoute } from "../route";

export function NoMessages() {
  return (
    <Empty icon={History} title="No messages yet">
      They appear here as soon as any process calls <code>add</code> or <code>chat</code>.
    </Empty>
  );
}

export function Episodic() {
  return (
    <>
      <Tabs names={{ messages: "Messages", episodes: "Episodes" }} />
      {useRoute().tab === "episodes" ? <Episodes /> : <AllMessages />}
    </>
  );
}

function AllMessages() {
  const { session } = useRoute();
  const pages = usePages("GET messages", { session }, 50, { cursor: "before" });
  const all = useRead("GET status").data?.messages;
  const inSession = useRead("GET conversations", { session, limit: 1 }, { enabled: !!session }).data?.items[0]
    ?.messages;
  const total = session ? inSession : all;
  return (
    <Card
      title={total ? `${counted(total, "message")}, newest first` : "Messages"}
      aside={
        <SessionPicker value={session} all="All sessions" onChange={(to) => go({ session: to, page: undefined })} />
      }
    >
      <Paged pages={pages} total={total} empty={<NoMessages />}>
        {(messages) => <Messages messages={messages} />}
      </Paged>
    </Card>
  );
}

function Episodes() {
  const pages = usePages("GET episodes", {}, 25);
  const total = pages.query.data?.total;
  const empty = (
    <Empty icon={History} title="No episodes yet">
      The model summarises a conversation once it has been quiet for some hours.
    </Empty>
  );
  return (
    <Card title={total ? counted(total, "episode") : "Episodes"}>
      <Paged pages={pages} empty={empty}>
        {(episodes) => (
          <ul className="rows stacked">
            {episodes.map(({ id, text, at, session, sources, agent }) => (
              <li key={id}>
                <MemoryLink memory={{ id }} text={text} most={800} />
                <span className="meta">
                  <Time at={at} />
                  <bdi className="session">{session}</bdi>
                  <span>{counted(sources.length, "message")}</span>
                  <AgentTag agent={agent} />
                </span>
              </li>
            ))}
          </ul>
        )}
      </Paged>
    </Card>
  );
}
