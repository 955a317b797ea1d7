import type { Hit } from "../api/types";
import { STANDING } from "../components/Facts";
import { MemoryLink, Tag, Time } from "../components/parts";
import { day } from "../format";

/** `shown` holds the ids and sources of what is in the context, where a fact and its message stand for each other. */
export function Hits({ hits, shown }: { hits: Hit[]; shown: Set<string> }) {
  const strongest = Math.max(1, ...hits.flatMap((hit) => Object.values(hit.signals).map(Math.abs)));
  return (
    <ol className="rows hits">
      {hits.map((hit) => (
        <li key={hit.id}>
          <span className="score" title="Score, from 0 to 1">
            {hit.score.toFixed(2)}
          </span>
          <div>
            <MemoryLink id={hit.id} text={hit.text} />
            <span className="meta">
              <Tag tone={hit.kind}>{hit.role ? `${hit.role} message` : hit.kind}</Tag>
              {hit.pinned && <Tag>pinned</Tag>}
              {hit.standing && <Tag title={STANDING}>standing</Tag>}
              {hit.outdated_at && <Tag tone="warn">outdated {day(hit.outdated_at)}</Tag>}
              {![hit.id, ...hit.sources].some((id) => shown.has(id)) && <Tag tone="warn">not in the context</Tag>}
              <Time at={hit.at} to="day" />
            </span>
            <dl className="signals" aria-label="Signals">
              {Object.entries(hit.signals).map(([name, part]) => (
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
          </div>
        </li>
      ))}
    </ol>
  );
}
