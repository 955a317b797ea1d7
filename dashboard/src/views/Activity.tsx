import { Gauge } from "lucide-react";
import { usePages } from "../api/paging";
import { useRead } from "../api/queries";
import type { Retrieval } from "../api/schema";
import { MemoryLink } from "../components/links";
import { Paged } from "../components/Paged";
import { Card, Figures, Tag, Time } from "../components/parts";
import { Empty, Loaded } from "../components/States";
import { Table } from "../components/Table";
import { milliseconds, number } from "../format";

const CHARTED = 80;

export function Activity() {
  return (
    <Loaded query={useRead("GET retrievals", { limit: 1000 })}>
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
      <Figures figures={figures} />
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
      <Paged pages={usePages("GET retrievals", {}, 10)} empty={<Empty title="No more retrievals" />}>
        {(retrievals) => (
          <Table
            heads={["Time", "Call", "Hits", "Tokens", "Latency"]}
            words={2}
            rows={retrievals.map((retrieval) => [
              <Time at={retrieval.at} to="second" />,
              retrieval.operation,
              retrieval.hits.length,
              retrieval.tokens === null ? "–" : number(retrieval.tokens),
              milliseconds(retrieval.milliseconds),
            ])}
          />
        )}
      </Paged>
    </Card>
  );
}

function MostRecalled() {
  return (
    <Card title="Most recalled">
      <Loaded query={useRead("GET retrievals/top")}>
        {(memories) =>
          memories.length ? (
            <ol className="rows brief">
              {memories.map(({ id, kind, text, count }) => (
                <li key={id}>
                  <span className="times">{count}×</span>
                  <MemoryLink memory={{ id, kind }} text={text} />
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
