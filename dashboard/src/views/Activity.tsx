import { Gauge } from "lucide-react";
import { usePages, useRead } from "../api/queries";
import type { Page, Recalled, Retrieval } from "../api/types";
import { Paged } from "../components/Paged";
import { Card, MemoryLink, Tag, Time } from "../components/parts";
import { Empty, Loaded } from "../components/States";
import { milliseconds, number } from "../format";

const CHARTED = 80;

export function Activity() {
  return (
    <Loaded query={useRead<Page<Retrieval>>("retrievals", { limit: 1000 })}>
      {({ items }) =>
        items.length ? (
          <>
            <Latency retrievals={items} />
            <div className="columns">
              <Recent />
              <MostRecalled />
            </div>
          </>
        ) : (
          <div className="card">
            <Empty icon={Gauge} title="No retrievals yet">
              Each <code>recall</code>, <code>context</code> and <code>chat</code> shows here with its latency.
            </Empty>
          </div>
        )
      }
    </Loaded>
  );
}

function Latency({ retrievals }: { retrievals: Retrieval[] }) {
  const sorted = retrievals.map((retrieval) => retrieval.milliseconds).sort((a, b) => a - b);
  const percentile = (share: number) => sorted[Math.ceil(share * sorted.length) - 1]!;
  // A process's first search loads the embedder, and would flatten every other bar.
  const ceiling = Math.min(percentile(1), 4 * percentile(0.5));
  const figures = {
    Retrievals: number(sorted.length),
    Median: milliseconds(percentile(0.5)),
    "95th percentile": milliseconds(percentile(0.95)),
    Slowest: milliseconds(percentile(1)),
  };
  return (
    <Card title="Latency" aside={`Oldest to newest${percentile(1) > ceiling ? "; amber is off the scale" : ""}`}>
      <dl className="figures">
        {Object.entries(figures).map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
      </dl>
      <div className="chart" role="img" aria-label="The latency of each retrieval; the table below has the figures">
        <span>{milliseconds(ceiling)}</span>
        {retrievals
          .slice(0, CHARTED)
          .toReversed()
          .map((retrieval, place) => (
            <i
              key={place}
              className={retrieval.milliseconds > ceiling ? "over" : undefined}
              title={`${retrieval.operation}: ${milliseconds(retrieval.milliseconds)}`}
              style={{ height: `${Math.min(100, (100 * retrieval.milliseconds) / ceiling)}%` }}
            />
          ))}
      </div>
    </Card>
  );
}

function Recent() {
  return (
    <Card title="Recent retrievals">
      <Paged pages={usePages<Retrieval>("retrievals", {}, 10)} empty={<Empty title="No more retrievals" />}>
        {(retrievals) => (
          <table>
            <thead>
              <tr>
                {["Time", "Call", "Hits", "Tokens", "Latency"].map((name) => (
                  <th key={name}>{name}</th>
                ))}
              </tr>
            </thead>
            <tbody>
              {retrievals.map((retrieval, place) => (
                <tr key={place}>
                  <td>
                    <Time at={retrieval.at} to="second" />
                  </td>
                  <td>{retrieval.operation}</td>
                  <td>{retrieval.hits.length}</td>
                  <td>{retrieval.tokens === null ? "–" : number(retrieval.tokens)}</td>
                  <td>{milliseconds(retrieval.milliseconds)}</td>
                </tr>
              ))}
            </tbody>
          </table>
        )}
      </Paged>
    </Card>
  );
}

function MostRecalled() {
  return (
    <Card title="Most recalled">
      <Loaded query={useRead<Recalled[]>("retrievals/top")}>
        {(memories) =>
          memories.length ? (
            <ol className="rows brief">
              {memories.map(({ id, kind, text, count }) => (
                <li key={id}>
                  <span className="times">{count}×</span>
                  <MemoryLink id={id} text={text} />
                  <Tag tone={kind}>{kind}</Tag>
                </li>
              ))}
            </ol>
          ) : (
            <Empty title="These retrievals found nothing" />
          )
        }
      </Loaded>
    </Card>
  );
}
