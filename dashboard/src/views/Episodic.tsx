import { History } from "lucide-react";
import { useState } from "react";
import { usePages, useRead } from "../api/queries";
import type { Episode, Message, Status } from "../api/types";
import { Messages, SessionSelect, useSessions } from "../components/Messages";
import { Paged } from "../components/Paged";
import { Card, MemoryLink, Tabs, Time } from "../components/parts";
import { Empty } from "../components/States";
import { counted } from "../format";
import { useRoute } from "../route";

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
      {useRoute().tab === "episodes" ? <Episodes /> : <Transcript />}
    </>
  );
}

function Transcript() {
  const [session, setSession] = useState("");
  const pages = usePages<Message>("messages", { session: session || null }, 50);
  const all = useRead<Status>("status").data?.messages;
  const inSession = useSessions().data?.items.find(({ name }) => name === session)?.messages;
  const total = session ? inSession : all;
  return (
    <Card
      title={total ? `${counted(total, "message")}, newest first` : "Messages"}
      aside={<SessionSelect value={session} onChange={setSession} extra={{ value: "", label: "All sessions" }} />}
    >
      <Paged pages={pages} total={total} empty={<NoMessages />}>
        {(messages) => <Messages messages={messages} />}
      </Paged>
    </Card>
  );
}

function Episodes() {
  const pages = usePages<Episode>("episodes", {}, 25);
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
            {episodes.map(({ id, text, at, session, sources }) => (
              <li key={id}>
                <MemoryLink id={id} text={text} most={800} />
                <span className="meta">
                  <Time at={at} />
                  <bdi className="session">{session}</bdi>
                  <span>{counted(sources.length, "message")}</span>
                </span>
              </li>
            ))}
          </ul>
        )}
      </Paged>
    </Card>
  );
}
