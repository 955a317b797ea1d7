import { Pin } from "lucide-react";
import { useWrite } from "../api/queries";
import type { Fact } from "../api/types";
import { counted, day, shorten } from "../format";
import { MemoryLink, Tag, Time } from "./parts";
import { Failure } from "./States";

export const hasEnded = (fact: Fact) => fact.until !== null && new Date(fact.until) <= new Date();

export const STANDING = "Always relevant: it goes into a context even when the query does not resemble it.";

export function FactTags({ fact }: { fact: Fact }) {
  return (
    <>
      {fact.topic && <Tag>{fact.topic}</Tag>}
      {fact.standing && (
        <Tag tone="fact" title={STANDING}>
          standing
        </Tag>
      )}
      {hasEnded(fact) && <Tag tone="warn">ended {day(fact.until!)}</Tag>}
      {fact.expires_at && <Tag tone="warn">expires {day(fact.expires_at)}</Tag>}
    </>
  );
}

export function Facts({ facts, brief = false }: { facts: Fact[]; brief?: boolean }) {
  const write = useWrite();
  return (
    <>
      <Failure error={write.error} />
      <ul className={`rows facts ${brief ? "brief" : ""}`}>
        {facts.map((fact) => (
          <li key={fact.id}>
            <button
              type="button"
              className="icon pin"
              aria-label={`Pin: ${shorten(fact.text, 60)}`}
              aria-pressed={fact.pinned}
              title={fact.pinned ? "Pinned: it is in every context" : "Pin it into every context"}
              disabled={hasEnded(fact)}
              onClick={() => write.mutate({ path: "facts/pin", body: { id: fact.id, pinned: !fact.pinned } })}
            >
              <Pin size={15} />
            </button>
            <MemoryLink id={fact.id} text={fact.text} />
            <span className="meta">
              <FactTags fact={fact} />
              {!brief && fact.sources.length > 0 && <span>{counted(fact.sources.length, "source")}</span>}
              {!brief && <Time at={fact.at} to="day" />}
            </span>
          </li>
        ))}
      </ul>
    </>
  );
}
