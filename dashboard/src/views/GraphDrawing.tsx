import { useMemo, useState } from "react";
import type { Entity, Graph } from "../api/schema";
import { shorten } from "../format";
import { href, useRoute } from "../route";
import { layOut, type Edge } from "./graphLayout";

const COLOURS = ["blue", "green", "amber", "rose", "orchid"];
const USER = "user";
// Past this many lines, their labels hide one another.
const LABELLED_EDGES = 45;
const BOW = 22;

export const spoken = (predicate: string) => predicate.replaceAll("_", " ");

export function GraphDrawing({ graph }: { graph: Graph }) {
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
        <svg
          viewBox={viewBox}
          style={{ minWidth: 0.65 * width, maxWidth: 1.2 * width }}
          role="group"
          aria-label="Entity graph"
        >
          <marker id="arrow" viewBox="0 0 8 8" refX="7" refY="4" markerWidth="6" markerHeight="6" orient="auto">
            <path d="M0 0 8 4 0 8z" />
          </marker>
          {edges.map((edge, place) => (
            <Line key={place} edge={edge} faded={!lit.includes(edge)} labelled={lit.length <= LABELLED_EDGES} />
          ))}
          {nodes.map(({ entity, radius, namedAbove, x, y }) => (
            <a
              key={entity.name}
              className={`node ${colour(entity)} ${faded(entity.name) ? "faded" : ""}`}
              onPointerEnter={() => setPointed(entity.name)}
              onPointerLeave={() => setPointed(undefined)}
              onFocus={() => setPointed(entity.name)}
              onBlur={() => setPointed(undefined)}
              href={href({ ...route, entity: entity.name })}
              aria-label={entity.name}
              aria-current={entity.name === graph.focus}
            >
              <title>{[entity.name, entity.type, ...entity.aliases].filter(Boolean).join(" · ")}</title>
              <circle cx={x} cy={y} r={radius} />
              <text x={x} y={namedAbove ? y - radius - 7 : y + radius + 16}>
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

/** Opposed lines bow away from each other, and each has its label on its outer side. */
function Line({ edge: { source, target, predicates, opposed }, faded, labelled }: LineProps) {
  const [across, down] = [target.x - source.x, target.y - source.y];
  const bow = opposed ? BOW / Math.hypot(across, down) : 0;
  const middle = { x: source.x + across / 2 + down * bow, y: source.y + down / 2 - across * bow };
  const control = { x: middle.x + down * bow, y: middle.y - across * bow };
  const short = (target.radius + 3) / Math.hypot(control.x - target.x, control.y - target.y);
  const end = { x: target.x + (control.x - target.x) * short, y: target.y + (control.y - target.y) * short };
  const upright = (Math.atan(down / across) * 180) / Math.PI;
  const label = predicates.map(spoken).join(", ");
  return (
    <g className={`edge ${faded ? "faded" : ""}`}>
      <title>{`${source.entity.name} → ${label} → ${target.entity.name}`}</title>
      <path d={`M${source.x} ${source.y}Q${control.x} ${control.y} ${end.x} ${end.y}`} markerEnd="url(#arrow)" />
      {labelled && !faded && (
        <text transform={`translate(${middle.x} ${middle.y}) rotate(${upright})`} y={opposed && across < 0 ? 13 : -5}>
          {shorten(label, 20)}
        </text>
      )}
    </g>
  );
}
