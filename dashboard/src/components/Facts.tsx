import { Pin } from "lucide-react";
import { useWrite } from "../api/queries";
import type { Fact, FactEntry } from "../api/schema";
import { shorten } from "../format";
import { MemoryLink } from "./links";
import { AgentTag, Tag, Time } from "./parts";
import { Failure } from "./States";

type State = FactEntry["state"];

export const STANDING = "Always relevant: it goes into a context even when the query does not resemble it.";

export const holds = (state: State) => state === "current" || state === "planned";

/** A plan that was called off, or replaced, ends at the moment at which it would have begun. */
export const neverHeld = ({ at, until, learned_at }: Fact) =>
  until !== null && Date.parse(until) <= Date.parse(at) && Date.parse(learned_at) < Date.parse(at);

/** For a fact that came without its state. The server's rule is the same, with its own clock. */
export function stateOf({ at, until, withdrawn_at }: Fact): State {
  const [start, now] = [Date.parse(at), Date.now()];
  if (withdrawn_at) return "withdrawn";
  if (until && Date.parse(until) <= Math.max(now, start)) return "ended";
  return start > now ? "planned" : "current";
}

function Dated({ label, at }: { label: string; at: string | null }) {
  return (
    at && (
      <Tag tone="warn">
        {label} <Time at={at} to="day" />
      </Tag>
    )
  );
}

export function StateTag({ fact, state }: { fact: Fact; state: State }) {
  if (state === "withdrawn") return <Dated label="withdrawn" at={fact.withdrawn_at} />;
  if (state === "ended" && neverHeld(fact)) return <Tag tone="warn">never took effect</Tag>;
  if (state === "ended") return <Dated label={fact.superseded_by ? "superseded" : "ended"} at={fact.until} />;
  return (
    <>
      {state === "planned" && <Dated label="from" at={fact.at} />}
      <Dated label="until" at={fact.until} />
    </>
  );
}

export function FactTags({ fact, state }: { fact: Fact; state: State }) {
  return (
    <>
      <StateTag fact={fact} state={state} />
      <Dated label="expires" at={fact.expires_at} />
      {fact.topic && <Tag>{fact.topic}</Tag>}
      {fact.standing && (
        <Tag tone="fact" title={STANDING}>
          standing
        </Tag>
      )}
      <AgentTag agent={fact.agent} />
    </>
  );
}

export function Facts({ entries, brief = false }: { entries: Pick<FactEntry, "fact" | "state">[]; brief?: boolean }) {
  const pin = useWrite("POST facts/pin");
  return (
    <>
      <Failure error={pin.error} />
      <ul className={`rows facts ${brief ? "brief" : ""}`}>
        {entries.map(({ fact, state }) => (
          <li key={fact.id}>
            <button
              type="button"
              className="icon pin"
              aria-label={`Pin: ${shorten(fact.text, 60)}`}
              aria-pressed={fact.pinned}
              title={fact.pinned ? "Pinned: it is in every context" : "Pin it into every context"}
              disabled={!holds(state)}
              onClick={() => pin.mutate({ body: { id: fact.id, pinned: !fact.pinned } })}
            >
              <Pin size={15} />
            </button>
            <div className="grow">
              <MemoryLink memory={fact} text={fact.text} />
              {!brief && fact.quote && fact.quote !== fact.text && <q dir="auto">{shorten(fact.quote, 300)}</q>}
            </div>
            <span className="meta">
              <FactTags fact={fact} state={state} />
              {!brief && state !== "planned" && <Time at={fact.at} to="day" />}
            </span>
          </li>
        ))}
      </ul>
    </>
  );
}
