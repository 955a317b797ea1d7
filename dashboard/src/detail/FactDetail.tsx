import { CalendarX, Pencil, Pin, PinOff } from "lucide-react";
import { useRef, useState, type ReactNode } from "react";
import { useRead, useWrite } from "../api/queries";
import type { Fact } from "../api/types";
import { FactTags, hasEnded } from "../components/Facts";
import { MemoryLink, Prose, Tag, Time } from "../components/parts";
import { Failure, Loaded } from "../components/States";
import { go } from "../route";

/** `children` are further actions. */
export function FactEditor({ fact, children }: { fact: Fact; children: ReactNode }) {
  const [draft, setDraft] = useState<string | null>(null);
  const correctButton = useRef<HTMLButtonElement>(null);
  const stopEditing = () => {
    setDraft(null);
    correctButton.current?.focus();
  };
  // A correction is a new version with its own id.
  const write = useWrite<Fact>((stored) => {
    setDraft(null);
    go({ open: stored.id }, { replace: true });
  });
  const { id, pinned } = fact;
  return (
    <>
      {draft === null ? (
        <div className="statement">
          <Prose text={fact.text} />
        </div>
      ) : (
        <form
          className="correction"
          onSubmit={(event) => {
            event.preventDefault();
            if (!write.isPending) write.mutate({ path: "facts/correct", body: { id, text: draft } });
          }}
        >
          <textarea
            aria-label="Corrected fact"
            dir="auto"
            rows={3}
            required
            autoFocus
            value={draft}
            onChange={(event) => setDraft(event.target.value)}
          />
          <div className="actions">
            <button className="primary">Save</button>
            <button type="button" onClick={stopEditing}>
              Cancel
            </button>
            <span className="muted">The old words stay in the history.</span>
          </div>
        </form>
      )}
      <div className="meta">
        {pinned && <Tag tone="fact">pinned</Tag>}
        <FactTags fact={fact} />
      </div>
      <div className="actions">
        {!hasEnded(fact) && (
          <>
            <button type="button" onClick={() => write.mutate({ path: "facts/pin", body: { id, pinned: !pinned } })}>
              {pinned ? <PinOff size={15} /> : <Pin size={15} />} {pinned ? "Unpin" : "Pin"}
            </button>
            <button type="button" ref={correctButton} onClick={() => setDraft(draft ?? fact.text)}>
              <Pencil size={15} /> Correct
            </button>
            <button type="button" onClick={() => write.mutate({ path: "facts/retract", body: { id } })}>
              <CalendarX size={15} /> No longer true
            </button>
          </>
        )}
        {children}
      </div>
      <Failure error={write.error} />
    </>
  );
}

const stateOf = (fact: Fact) => (!hasEnded(fact) ? "current" : fact.superseded_by ? "superseded" : "retracted");

export function FactHistory({ id }: { id: string }) {
  const query = useRead<Fact[]>("facts/history", { id });
  return (
    <section aria-label="History">
      <h3>History</h3>
      <Loaded query={query}>
        {(versions) => (
          <ol className="timeline">
            {versions.toReversed().map((version) => (
              <li key={version.id} className={stateOf(version)} aria-current={version.id === id}>
                <MemoryLink id={version.id} text={version.text} />
                <span className="meta">
                  <span>
                    <Time at={version.at} to="day" /> – {version.until ? <Time at={version.until} to="day" /> : "now"}
                  </span>
                  <Tag tone={hasEnded(version) ? undefined : "fact"}>{stateOf(version)}</Tag>
                </span>
              </li>
            ))}
          </ol>
        )}
      </Loaded>
    </section>
  );
}
