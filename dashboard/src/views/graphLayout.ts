/** Where the graph's nodes go. The layout is worked out at once, and is the same for the same graph. */

import { forceCollide, forceLink, forceManyBody, forceSimulation, forceX, forceY } from "d3-force";
import type { Entity, Graph } from "../api/schema";

export interface Node {
  entity: Entity;
  radius: number;
  /** Under it, the name would hide the head of an arrow. */
  namedAbove?: boolean;
  x: number;
  y: number;
}

/** All the relations from one entity to another. It is `opposed` if others run the other way. */
export interface Edge {
  source: Node;
  target: Node;
  predicates: string[];
  opposed: boolean;
}

const LINK = 140;
const SMALLEST = { width: 480, height: 360 };
const MARGIN = { x: 85, y: 48 };

export function layOut({ entities, relations }: Graph) {
  const nodes: Node[] = entities.map((entity) => ({ entity, radius: 0, x: 0, y: 0 }));
  const named = new Map(nodes.map((node) => [node.entity.name, node]));
  const pairs = new Map<string, Edge>();
  for (const { subject, predicate, object } of relations) {
    const [source, target] = [named.get(subject), named.get(object)];
    if (!source || !target || source === target) continue;
    const pair = JSON.stringify([subject, object]);
    const edge = pairs.get(pair) ?? { source, target, predicates: [], opposed: false };
    if (!edge.predicates.includes(predicate)) edge.predicates.push(predicate);
    pairs.set(pair, edge);
  }
  const edges = [...pairs.values()];
  for (const edge of edges)
    edge.opposed = pairs.has(JSON.stringify([edge.target.entity.name, edge.source.entity.name]));
  const neighbours = (node: Node) =>
    edges.flatMap(({ source, target }) => (source === node ? [target] : target === node ? [source] : []));
  for (const node of nodes) node.radius = Math.min(20, 7 + 3 * Math.sqrt(neighbours(node).length));
  fanOut(nodes, neighbours);
  forceSimulation(nodes)
    .force("links", forceLink<Node, Edge>(edges).distance(LINK).strength(0.5))
    .force("apart", forceManyBody().strength(-650))
    .force("labels", forceCollide(46))
    .force("x", forceX().strength(0.04))
    .force("y", forceY().strength(0.08))
    .alpha(0.3)
    .stop()
    .tick(300);
  for (const node of nodes) {
    const below = edges.filter(({ target }) => target === node).map(({ source }) => source.y - node.y);
    node.namedAbove = Math.max(...below) > Math.max(0, -Math.min(...below));
  }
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

/**
 * Start with the first node, the best connected, in the middle, and each cluster of the others in a sector of its own.
 * From a random start, the forces leave clusters tangled in one another.
 */
function fanOut([hub, ...others]: Node[], neighbours: (node: Node) => Node[]) {
  const inner = hub ? neighbours(hub) : [];
  const left = new Set(others);
  const place = (node: Node, ring: number) => {
    if (!left.delete(node)) return;
    const angle = (2 * Math.PI * left.size) / others.length;
    node.x = 1.3 * LINK * ring * Math.cos(angle);
    node.y = LINK * ring * Math.sin(angle);
    for (const next of neighbours(node)) place(next, inner.includes(next) ? 1 : ring + 1);
  };
  for (const node of inner) place(node, 1);
  for (const node of others) place(node, 2);
}

function span(places: number[], margin: number, least: number): [start: number, size: number] {
  const [low, high] = [Math.min(...places), Math.max(...places)];
  const size = Math.max(least, high - low + 2 * margin);
  return [(low + high - size) / 2, size];
}
