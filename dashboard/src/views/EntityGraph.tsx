import { Waypoints, X } from "lucide-react";
import { useMemo, useState } from "react";
import { useRead } from "../api/queries";
import type { Entity, Graph } from "../api/types";
import { Card, Time } from "../components/parts";
import { Empty, Loaded } from "../components/States";
import { counted, number, shorten } from "../format";
import { go, href, useRoute } from "../route";
import { layOut, type Edge } from "./graphLayout";

const COLOURS = ["blue", "green", "amber", "rose", "orchid"];
const USER = "user";
// Past this many lines, their labels hide one another.
const LABELLED_EDGES = 45;

export function EntityGraph() {
  const route = useRoute();
  const query = useRead<Graph>("graph", { entity: route.entity });
  const controls = (
    <>
      <form action={(form) => go({ entity: String(form.get("entity")).trim() })}>
        <input name="entity" type="search" aria-label="Find an entity" placeholder="Find by name" />
      </form>
      {route.entity && (
        <a className="button" href={href({ ...route, entity: undefined })}>
          <X size={15} /> Show all
        </a>
      )}
    </>
  );
  const { entities = [], total = 0 } = query.data ?? {};
  const size =
    total > entities.length
      ? `the ${entities.length} best connected of ${number(total)} entities`
      : counted(total, "entity", "entities");
  const title = route.entity ? <bdi>{`Around ${shorten(route.entity, 40)}: ${size}`}</bdi> : total ? size : "Entities";
  return (
    <div className="columns wide">
      <Card title={title} aside={controls} className="drawing">
        <Loaded query={query}>
          {(graph) =>
            graph.entities.length ? (
              <Drawing graph={graph} />
            ) : route.entity ? (
              <Empty icon={Waypoints} title="No relation names this entity" />
            ) : (
              <Empty icon={Waypoints} title="No entities yet">
                They come from the facts that the model learns in conversations.
              </Empty>
            )
          }
        </Loaded>
      </Card>
      {query.data?.relations.length ? (
        <Card title="Relations" aside="Each opens its fact">
          <ul className="rows relations">
            {query.data.relations.toReversed().map(({ subject, predicate, object, fact_id, at }, place) => (
              <li key={place}>
                <a className="prose opens" href={href({ ...route, open: fact_id })}>
                  <bdi>{subject}</bdi> <bdi className="muted">{spoken(predicate)}</bdi> <bdi>{object}</bdi>
                </a>
                <span className="meta">
                  <Time at={at} to="day" />
                </span>
              </li>
            ))}
          </ul>
        </Card>
      ) : null}
    </div>
  );
}

const spoken = (predicate: string) => predicate.replaceAll("_", " ");

function Drawing({ graph }: { graph: Graph }) {
  const route = useRoute();
  const { nodes, edges, width, viewBox } = useMemo(() => layOut(graph), [graph]);
  const [pointed, setPointed] = useState<string>();
  const touching = edges.filter(({ source, target }) => [source, target].some((end) => end.entity.name === pointed));
  const lit = touching.length ? touching : edges;
  const faded = (name: string) =>
    lit !== edges && !lit.some(({ source, target }) => source.entity.name === name || target.entity.name === name);
  const typeOf = (entity: Entity) => (entity.name === USER ? null : entity.type);
  const typed = graph.entities.flatMap((entity) => typeOf(entity) || []);
  const count = (type: string) => typed.filter((other) => other === type).length;
  const types = [...new Set(typed)].sort((a, b) => count(b) - count(a)).slice(0, COLOURS.length);
  const colour = (entity: Entity) =>
    entity.name === USER ? "violet" : (COLOURS[types.indexOf(entity.type!)] ?? "grey");
  return (
    <>
      <div className="canvas">
        <svg viewBox={viewBox} style={{ minWidth: 0.65 * width }} role="group" aria-label="Entity graph">
          <marker id="arrow" viewBox="0 0 8 8" refX="7" refY="4" markerWidth="6" markerHeight="6" orient="auto">
            <path d="M0 0 8 4 0 8z" />
          </marker>
          {edges.map((edge, place) => (
            <Line key={place} edge={edge} faded={!lit.includes(edge)} labelled={lit.length <= LABELLED_EDGES} />
          ))}
          {nodes.map(({ entity, radius, x, y }) => (
            <a
              key={entity.name}
              className={`node ${colour(entity)} ${faded(entity.name) ? "faded" : ""}`}
              onPointerEnter={() => setPointed(entity.name)}
              onPointerLeave={() => setPointed(undefined)}
              onFocus={() => setPointed(entity.name)}
              onBlur={() => setPointed(undefined)}
              href={href({ ...route, entity: entity.name })}
              aria-label={entity.name}
              aria-current={entity.name === route.entity}
            >
              <title>{[entity.name, entity.type, ...entity.aliases].filter(Boolean).join(" · ")}</title>
              <circle cx={x} cy={y} r={radius} />
              <text x={x} y={y + radius + 16}>
                {shorten(entity.name, 22)}
              </text>
            </a>
          ))}
        </svg>
      </div>
      <ul className="legend" aria-label="Types">
        {types.map((type, place) => (
          <li key={type} className={COLOURS[place]}>
            <bdi>{shorten(type, 30)}</bdi>
          </li>
        ))}
        {graph.entities.some((entity) => colour(entity) === "grey") && <li className="grey">other</li>}
      </ul>
    </>
  );
}

interface LineProps {
  edge: Edge;
  faded: boolean;
  labelled: boolean;
}

function Line({ edge: { source, target, predicates }, faded, labelled }: LineProps) {
  const [across, down] = [target.x - source.x, target.y - source.y];
  const reach = 1 - (target.radius + 3) / Math.hypot(across, down);
  const [x, y] = [source.x + across / 2, source.y + down / 2];
  const upright = (Math.atan(down / across) * 180) / Math.PI;
  const label = predicates.map(spoken).join(", ");
  return (
    <g className={`edge ${faded ? "faded" : ""}`}>
      <title>{label}</title>
      <path d={`M${source.x} ${source.y}l${across * reach} ${down * reach}`} markerEnd="url(#arrow)" />
      {labelled && !faded && (
        <text transform={`translate(${x} ${y}) rotate(${upright})`} y={-5}>
          {shorten(label, 20)}
        </text>
      )}
    </g>
  );
}
