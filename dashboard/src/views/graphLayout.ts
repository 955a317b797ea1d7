/** Where the graph's nodes go. The layout is worked out at once, and is the same for the same graph. */

import { forceCollide, forceLink, forceManyBody, forceSimulation, forceX, forceY } from "d3-force";
import type { Entity, Graph } from "../api/types";

export interface Node {
  entity: Entity;
  radius: number;
  x: number;
  y: number;
}

/** All the relations between two entities, drawn as one line in the direction of the first. */
export interface Edge {
  source: Node;
  target: Node;
  predicates: string[];
}

const SMALLEST = { width: 720, height: 480 };
const MARGIN = { x: 85, y: 48 };

export function layOut({ entities, relations }: Graph) {
  // NaN leaves the starting place to d3.
  const nodes: Node[] = entities.map((entity) => ({ entity, radius: 0, x: NaN, y: NaN }));
  const named = new Map(nodes.map((node) => [node.entity.name, node]));
  const pairs = new Map<string, Edge>();
  for (const { subject, predicate, object } of relations) {
    const [source, target] = [named.get(subject), named.get(object)];
    if (!source || !target || source === target) continue;
    const pair = JSON.stringify([subject, object].sort());
    const edge = pairs.get(pair) ?? { source, target, predicates: [] };
    if (!edge.predicates.includes(predicate)) edge.predicates.push(predicate);
    pairs.set(pair, edge);
  }
  const edges = [...pairs.values()];
  for (const node of nodes) {
    const degree = edges.filter(({ source, target }) => source === node || target === node).length;
    node.radius = Math.min(20, 7 + 3 * Math.sqrt(degree));
  }
  forceSimulation(nodes)
    .force("links", forceLink<Node, Edge>(edges).distance(140).strength(0.7))
    .force("apart", forceManyBody().strength(-650))
    .force("labels", forceCollide(46))
    .force("x", forceX().strength(0.04))
    .force("y", forceY().strength(0.08))
    .stop()
    .tick(300);
  const [left, width] = span(
    nodes.map((node) => node.x),
    MARGIN.x,
    SMALLEST.width,
  );
  const [top, height] = span(
    nodes.map((node) => node.y),
    MARGIN.y,
    SMALLEST.height,
  );
  return { nodes, edges, width, viewBox: `${left} ${top} ${width} ${height}` };
}

function span(places: number[], margin: number, least: number): [start: number, size: number] {
  const [low, high] = [Math.min(...places), Math.max(...places)];
  const size = Math.max(least, high - low + 2 * margin);
  return [(low + high - size) / 2, size];
}
