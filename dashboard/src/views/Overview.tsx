import { ChevronRight } from "lucide-react";
import type { ReactNode } from "react";
import { useRead, useViewing } from "../api/queries";
import type { Episode, Fact, Message, Page, Procedure, ShortTerm, Status } from "../api/types";
import { Facts } from "../components/Facts";
import { Messages } from "../components/Messages";
import { Card, MemoryLink, Tag, Time, TokenMeter } from "../components/parts";
import { Loaded } from "../components/States";
import { counted } from "../format";
import { href } from "../route";
import { NoMessages } from "./Episodic";
import { LAYERS } from "./layers";
import { Learning } from "./Learning";
import { NoFacts } from "./LongTerm";
import { NoProcedures } from "./Procedural";
import { NoSession } from "./ShortTerm";

const SHOWN = 6;

export function Overview() {
  const status = useRead<Status>("status");
  const messages = useRead<Page<Message, string>>("messages", { limit: SHOWN });
  const episodes = useRead<Page<Episode>>("episodes", { limit: 2 });
  const facts = useRead<Page<Fact>>("facts", { limit: SHOWN });
  const procedures = useRead<Page<Procedure>>("procedures", { limit: SHOWN });
  const session = messages.data?.items[0]?.session;
  const summaries = episodes.data?.items ?? [];
  return (
    <Loaded query={status}>
      {(counts) => (
        <>
          <Learning status={counts} />
          <div className="layers">
            <Layer of={LAYERS.shortTerm} count={session && <bdi>Session “{session}”</bdi>}>
              <Loaded query={messages}>{() => (session ? <Buffer session={session} /> : <NoSession />)}</Loaded>
            </Layer>
            <Layer
              of={LAYERS.episodic}
              count={`${counted(counts.messages, "message")} · ${counted(counts.episodes, "episode")}`}
            >
              <Loaded query={messages}>
                {({ items }) =>
                  items.length ? <Messages messages={items.slice(0, SHOWN - summaries.length)} brief /> : <NoMessages />
                }
              </Loaded>
              <ul className="rows brief messages">
                {summaries.map((episode) => (
                  <li key={episode.id}>
                    <span className="speaker">episode</span>
                    <MemoryLink id={episode.id} text={episode.text} />
                  </li>
                ))}
              </ul>
            </Layer>
            <Layer
              of={LAYERS.longTerm}
              count={
                facts.data && `${counted(facts.data.total!, "fact")} · ${counted(counts.knowledge, "reference text")}`
              }
            >
              <Loaded query={facts}>
                {({ items }) => (items.length ? <Facts facts={items} brief /> : <NoFacts />)}
              </Loaded>
            </Layer>
            <Layer of={LAYERS.procedural} count={procedures.data && counted(procedures.data.total!, "procedure")}>
              <Loaded query={procedures}>
                {({ items }) => (items.length ? <Procedures procedures={items} /> : <NoProcedures />)}
              </Loaded>
            </Layer>
          </div>
        </>
      )}
    </Loaded>
  );
}

interface LayerProps {
  of: (typeof LAYERS)[keyof typeof LAYERS];
  count: ReactNode;
  children: ReactNode;
}

function Layer({ of: { name, title, icon: Icon }, count, children }: LayerProps) {
  const { user } = useViewing();
  const link = (
    <a href={href({ user, view: name })}>
      <span className="emblem">
        <Icon size={15} />
      </span>
      {title}
      <ChevronRight size={15} />
    </a>
  );
  return (
    <Card title={link} aside={<span className="count">{count}</span>} className={`layer ${name}`}>
      {children}
    </Card>
  );
}

function Buffer({ session }: { session: string }) {
  const { me } = useViewing();
  return (
    <Loaded query={useRead<ShortTerm>("short-term", { session })}>
      {({ summary, messages, tokens }) => (
        <>
          <TokenMeter used={tokens} budget={me.buffer_tokens} />
          {summary && (
            <ul className="rows brief messages">
              <li>
                <span className="speaker">summary</span>
                <bdi className="prose">{summary}</bdi>
              </li>
            </ul>
          )}
          <Messages messages={messages.slice(summary ? 2 - SHOWN : 1 - SHOWN)} brief />
        </>
      )}
    </Loaded>
  );
}

function Procedures({ procedures }: { procedures: Procedure[] }) {
  return (
    <ul className="rows brief">
      {procedures.map(({ id, name, steps, at }) => (
        <li key={id}>
          <MemoryLink id={id} text={name} />
          <span className="meta">
            <Tag>{steps.length ? counted(steps.length, "step") : "script"}</Tag>
            <Time at={at} to="day" />
          </span>
        </li>
      ))}
    </ul>
  );
}
