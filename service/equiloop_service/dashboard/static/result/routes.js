// The way of each edge, from its cause to where its sign stands.

import { anchor } from "./neighbourhood.js";
import { NODE_HEIGHT } from "./shapes.js";

const STEPS = 160;
const CLEAR_OF_LINES = 9;
const CLEAR_OF_SIGNS = 14;

const mix = (a, b, t) => ({ x: a.x + t * (b.x - a.x), y: a.y + t * (b.y - a.y) });

/** From a node's outline. */
function distance(node, { x, y }) {
  const sideways = Math.max(Math.abs(x - node.x) - (node.width - NODE_HEIGHT) / 2, 0);
  return Math.hypot(sideways, y - node.y) - NODE_HEIGHT / 2;
}

/**
 * For each edge `[start, control, tip]` of a parabola, or null if its nodes touch. The most
 * probable come first. At a hub, a line stops where its sign is clear of the other lines, or else
 * of their signs.
 */
export function routes(edges, nodes, centre) {
  const arriving = new Map(edges.map(({ effect }) => [effect, []]));
  return edges.map(({ cause, effect, sign, bend }) => {
    const [from, to] = [nodes.get(cause), nodes.get(effect)];
    const [start, end] = [anchor(from, centre), anchor(to, centre)];
    const aside = (2 * bend) / (Math.hypot(end.x - start.x, end.y - start.y) || 1);
    const { x, y } = mix(start, end, 0.5);
    const via = { x: x + aside * (end.y - start.y), y: y - aside * (end.x - start.x) };
    // Backwards from the effect, and closest together there.
    const points = Array.from({ length: STEPS }, (_, step) => 1 - (step / STEPS) ** 2)
      .map((t) => ({ t, ...mix(mix(start, via, t), mix(via, end, t), t) }))
      .filter((p) => distance(to, p) > (sign < 0 ? 4 : 1.5) && distance(from, p) > 0);
    if (!points.length) return null;
    const others = arriving.get(effect);
    const lastHalf = points.filter(({ t }) => t >= (points[0].t + points.at(-1).t) / 2);
    const clearOf = (obstacles, gap) =>
      lastHalf.find((p) => obstacles.every((o) => (p.x - o.x) ** 2 + (p.y - o.y) ** 2 >= gap ** 2));
    const tips = others.map(([tip]) => tip);
    const tip =
      clearOf(others.flat(), CLEAR_OF_LINES) ?? clearOf(tips, CLEAR_OF_SIGNS) ?? points[0];
    others.push(lastHalf.slice(lastHalf.indexOf(tip)));
    return [start, mix(start, via, tip.t), tip];
  });
}
