import { ChevronRight } from "lucide-react";
import type { ReactNode } from "react";
import { useRead } from "../api/queries";
import type { Procedure } from "../api/schema";
import { useViewing } from "../api/viewing";
import { Facts } from "../components/Facts";
import { MemoryLink, ViewLink } from "../components/links";
import { Messages } from "../components/Messages";
import { Card, Tag, Time, TokenMeter } from "../components/parts";
import { Loaded, Notice } from "../components/States";
import { counted } from "../format";
import { NoMessages } from "./Episodic";
import { NoFacts } from "./FactList";
import { LAYERS } from "./layers";
import { Learning } from "./Learning";
import { NoProcedures } from "./Procedural";
import { NoSession } from "./ShortTerm";

const SHOWN = 6;

export function Overview() {
  const status = useRead("GET status");
  const messages = useRead("GET messages", { limit: SHOWN });
  const episodes = useRead("GET episodes", { limit: 2 });
  const facts = useRead("GET facts/all", { state: "current", limit: SHOWN });
  const procedures = useRead("GET procedures", { limit: SHOWN });
  const session = messages.data?.items[0]?.session;
  const summaries = episodes.data?.items ?? [];
  return (
    <Loaded query={status}>
      {(counts) => (
        <>
          <Learning status={counts} />
          {counts.jobs.length > 0 && (
            <Notice
              warn
              action={
                <ViewLink className="button" to={{ view: "costs" }}>
                  See why
                </ViewLink>
              }
            >
              {counted(counts.jobs.length, "background job is", "background jobs are")} failing.
            </Notice>
          )}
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
                    <MemoryLink memory={episode} text={episode.text} />
                  </li>
                ))}
              </ul>
            </Layer>
            <Layer
              of={LAYERS.longTerm}
              count={
                facts.data && `${counted(facts.data.total, "fact")} · ${counted(counts.knowledge, "reference text")}`
              }
            >
              <Loaded query={facts}>
                {({ items }) => (items.length ? <Facts entries={items} brief /> : <NoFacts />)}
              </Loaded>
            </Layer>
            <Layer of={LAYERS.procedural} count={procedures.data && counted(procedures.data.total, "procedure")}>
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
  const link = (
    <ViewLink className="" to={{ view: name }}>
      <span className="emblem">
        <Icon size={15} />
      </span>
      {title}
      <ChevronRight size={15} />
    </ViewLink>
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
    <Loaded query={useRead("GET short-term", { session })}>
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
          <MemoryLink memory={{ id }} text={name} />
          <span className="meta">
            <Tag>{steps.length ? counted(steps.length, "step") : "script"}</Tag>
            <Time at={at} to="day" />
          </span>
        </li>
      ))}
    </ul>
  );
}
