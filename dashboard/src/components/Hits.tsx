import type { Hit } from "../api/schema";
import { shorten } from "../format";
import { STANDING } from "./Facts";
import { MemoryLink } from "./links";
import { AgentTag, Prose, Tag, Time } from "./parts";

const REASONS: Record<NonNullable<Hit["reason"]>, string> = {
  irrelevant: "It does not bear on the request enough.",
  passed: "It is about something that has passed.",
  "someone else's": "It holds someone else’s words, which were not asked about.",
  repeated: "The context already says this.",
  outdated: "The reference text that it rested on has changed.",
  "over k": "The most memories that may be shown had been reached.",
  "no room": "There was no room in the budget.",
};

export function Hits({ hits }: { hits: Hit[] }) {
  const strongest = Math.max(1, ...hits.flatMap((hit) => Object.values(hit.signals).map(Math.abs)));
  return (
    <ol className="rows hits">
      {hits.map((hit) => (
        <li key={JSON.stringify([hit.shared, hit.id])}>
          <span className="score" title="Score, from 0 to 1">
            {hit.score.toFixed(2)}
          </span>
          <div>
            <MemoryLink memory={hit} text={hit.text} />
            {hit.reason && <p className="reason">{REASONS[hit.reason]}</p>}
            <About hit={hit} />
            <Signals signals={hit.signals} strongest={strongest} />
          </div>
        </li>
      ))}
    </ol>
  );
}

function About({ hit }: { hit: Hit }) {
  return (
    <span className="meta">
      <Tag tone={hit.kind}>{hit.role ? `${hit.role} message` : hit.kind}</Tag>
      {hit.pinned && <Tag>pinned</Tag>}
      {hit.standing && <Tag title={STANDING}>standing</Tag>}
      {hit.shared && <Tag tone="procedure">shared: {hit.shared}</Tag>}
      <AgentTag agent={hit.agent} />
      {hit.outdated_at && (
        <Tag tone="warn">
          outdated <Time at={hit.outdated_at} to="day" />
        </Tag>
      )}
      {hit.source && <bdi>{shorten(hit.source, 60)}</bdi>}
      <Time at={hit.at} to="day" />
    </span>
  );
}

function Signals({ signals, strongest }: { signals: Hit["signals"]; strongest: number }) {
  return (
    <dl className="signals" aria-label="Signals">
      {Object.entries(signals).map(([name, part]) => (
        <div key={name} className={part < 0 ? "against" : undefined}>
          <dt>{name}</dt>
          <dd>
            {part < 0 ? "−" : "+"}
            {Math.abs(part).toFixed(2)}
            <i style={{ width: `${(100 * Math.abs(part)) / strongest}%` }} />
          </dd>
        </div>
      ))}
    </dl>
  );
}

export function ExactText({ text }: { text: string }) {
  return (
    <div className="exact" role="group" aria-label="The context’s exact text" tabIndex={0}>
      <Prose text={text} most={50_000} code />
    </div>
  );
}
