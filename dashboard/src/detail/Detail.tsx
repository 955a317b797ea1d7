/** One memory of any kind: its text, where it came from, and what can be done with it. */

import { isGone } from "../api/client";
import { useRead } from "../api/queries";
import type { MemoryWithSources } from "../api/schema";
import { useViewing, Viewing, viewingOf } from "../api/viewing";
import { Dialog } from "../components/Dialog";
import { Messages } from "../components/Messages";
import { Empty, Loaded } from "../components/States";
import { number } from "../format";
import { closePanel } from "../route";
import { FactDetail } from "./FactDetail";
import { KnowledgeDetail } from "./KnowledgeDetail";
import { ProcedureDetail } from "./ProcedureDetail";
import { EpisodeDetail, MessageDetail } from "./SaidDetail";
import { Unsaved } from "./Unsaved";

const TITLES = { message: "Message", fact: "Fact", knowledge: "Knowledge", procedure: "Procedure", episode: "Episode" };

const NO_SOURCES: Record<NonNullable<MemoryWithSources["origin"]>, string> = {
  said: "None can be shown.",
  "stored directly": "None: it was stored directly.",
  "source forgotten": "The message that it came from was forgotten.",
  "source not imported": "It was imported without the message that it came from.",
  "source expired": "The message that it came from has expired.",
  "source out of view": "The message that it came from is another agent’s, or is withdrawn.",
};

/** `from` names the shared memory that has it. */
export function Detail({ id, from }: { id: string; from?: string }) {
  const viewing = useViewing();
  // It keeps the owner, so that it is refreshed with the view under it.
  const there = from && { ...viewingOf(viewing.me, { shared_memory: from }), owner: viewing.owner };
  return (
    <Viewing value={there || viewing}>
      <Panel id={id} borrowed={Boolean(from)} />
    </Viewing>
  );
}

function Panel({ id, borrowed }: { id: string; borrowed: boolean }) {
  const query = useRead("GET memory", { id }, { borrows: () => borrowed });
  return (
    <Dialog title={query.data ? TITLES[query.data.kind] : "Memory"} className="drawer" onClose={closePanel}>
      {isGone(query.error) ? (
        <>
          <Empty title="This memory is gone">It was forgotten or replaced, it expired, or it is another agent’s.</Empty>
          {query.data && (
            <div className="detail">
              <Unsaved memory={query.data.memory} />
            </div>
          )}
        </>
      ) : (
        <Loaded query={query}>
          {(found) => (
            <div className="detail">
              <Contents found={found} />
              <Sources found={found} />
            </div>
          )}
        </Loaded>
      )}
    </Dialog>
  );
}

function Contents({ found: { memory, state } }: { found: MemoryWithSources }) {
  if ("role" in memory) return <MessageDetail key={memory.id} message={memory} />;
  if ("steps" in memory) return <ProcedureDetail key={memory.name} procedure={memory} />;
  if ("pinned" in memory) return <FactDetail key={memory.line} fact={memory} state={state!} />;
  return "session" in memory ? <EpisodeDetail episode={memory} /> : <KnowledgeDetail knowledge={memory} />;
}

function Sources({ found: { memory, sources, origin } }: { found: MemoryWithSources }) {
  if (!("sources" in memory)) return null;
  return (
    <section aria-label="Source messages">
      <h3>Source messages</h3>
      {sources.length > 0 && memory.sources.length > sources.length && (
        <p className="muted">
          {sources.length} of {number(memory.sources.length)} are shown.
        </p>
      )}
      {sources.length ? <Messages messages={sources} /> : <p className="muted">{NO_SOURCES[origin ?? "said"]}</p>}
    </section>
  );
}
