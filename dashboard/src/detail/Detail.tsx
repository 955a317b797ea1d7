/** One memory of any kind: its text, where it came from, and what can be done with it. */

import { Trash2 } from "lucide-react";
import { useState, type ReactNode } from "react";
import { ApiError } from "../api/client";
import { useRead } from "../api/queries";
import type { Found } from "../api/types";
import { Dialog } from "../components/Dialog";
import { Messages, wordsOf } from "../components/Messages";
import { Prose, Time } from "../components/parts";
import { Empty, Loaded } from "../components/States";
import { Steps } from "../components/Steps";
import { number } from "../format";
import { go } from "../route";
import { FactEditor, FactHistory } from "./FactDetail";
import { Forget } from "./Forget";

const TITLES = { message: "Message", fact: "Fact", knowledge: "Knowledge", procedure: "Procedure", episode: "Episode" };

const close = () => go({ open: undefined }, { replace: true });

export function Detail({ id }: { id: string }) {
  const query = useRead<Found>("memory", { id });
  const gone = query.error instanceof ApiError && query.error.status === 404;
  return (
    <Dialog title={query.data ? TITLES[query.data.kind] : "Memory"} className="drawer" onClose={close}>
      {gone ? (
        <Empty title="This memory is gone">It was forgotten, or it expired.</Empty>
      ) : (
        <Loaded query={query}>{(found) => <Contents key={found.memory.id} found={found} />}</Loaded>
      )}
    </Dialog>
  );
}

function Contents({ found }: { found: Found }) {
  const [forgetting, setForgetting] = useState(false);
  const forget = (
    <button type="button" className="danger" onClick={() => setForgetting(true)}>
      <Trash2 size={15} /> Forget
    </button>
  );
  return (
    <div className="detail">
      {found.kind === "fact" ? (
        <FactEditor fact={found.memory}>{forget}</FactEditor>
      ) : (
        <>
          {found.kind === "procedure" ? (
            <Steps procedure={found.memory} />
          ) : (
            <Prose text={found.kind === "message" ? wordsOf(found.memory) : found.memory.text} />
          )}
          <div className="actions">{forget}</div>
        </>
      )}
      <dl>
        {Object.entries({ ...propertiesOf(found), Id: <code>{found.memory.id}</code> }).map(
          ([name, value]) =>
            value && (
              <div key={name}>
                <dt>{name}</dt>
                <dd>
                  <bdi>{value}</bdi>
                </dd>
              </div>
            ),
        )}
      </dl>
      {found.kind === "fact" && <FactHistory id={found.memory.id} />}
      {"sources" in found.memory && (
        <section aria-label="Source messages">
          <h3>Source messages</h3>
          {found.memory.sources.length > found.sources.length && (
            <p className="muted">
              The last {found.sources.length} of {number(found.memory.sources.length)}.
            </p>
          )}
          {found.sources.length ? (
            <Messages messages={found.sources} />
          ) : (
            <p className="muted">None: it was stored directly.</p>
          )}
        </section>
      )}
      {forgetting && <Forget id={found.memory.id} onClose={() => setForgetting(false)} onDone={close} />}
    </div>
  );
}

function propertiesOf({ kind, memory }: Found): Record<string, ReactNode> {
  const at = <Time at={memory.at} />;
  switch (kind) {
    case "message":
      return { Role: memory.role, Name: memory.name, Session: memory.session, Said: at };
    case "fact":
      return {
        "True since": at,
        "True until": memory.until && <Time at={memory.until} />,
        Learned: <Time at={memory.learned_at} />,
        Key: memory.key,
        Relations: memory.relations.map((r) => `${r.subject} → ${r.predicate} → ${r.object}`).join("\n"),
      };
    case "knowledge":
      return { Topic: memory.topic, Source: memory.source, Added: at };
    case "procedure":
      return { Name: memory.name, Version: memory.version, Topic: memory.topic, Saved: at };
    case "episode":
      return { Session: memory.session, Began: at };
  }
}
