// Where one variable's neighbours go: causes on an arc to the left, and effects on one to the
// right. `layout.fan` gives the same places in a result's own pictures.

import { NODE_HEIGHT } from "./shapes.js";

const ROW = 30;
const MIDDLE = { x: 0, y: 0 };

/** The nodes of `centre` and its neighbours. `nodes` maps every name to its node. */
export function fan(centre, edges, nodes) {
  const causes = edges.filter((e) => e.effect === centre).map((e) => e.cause);
  const effects = edges.map((e) => e.effect).filter((name) => ![centre, ...causes].includes(name));

  function arc(side, names) {
    const height = ROW * (names.length + 3);
    return names.map((name, row) => {
      const y = height * ((row + 0.5) / names.length - 0.5);
      const inset = (nodes.get(centre).width + nodes.get(name).width) / 2;
      return { ...nodes.get(name), x: side * (inset + Math.sqrt((0.6 * height) ** 2 - y ** 2)), y };
    });
  }

  return [{ ...nodes.get(centre), ...MIDDLE }, ...arc(-1, causes), ...arc(1, effects)];
}

/** Where a node's lines aim: its end nearest to the `centre`, if there is one. */
export function anchor(node, centre = node) {
  return { x: node.x + (Math.sign(centre.x - node.x) * (node.width - NODE_HEIGHT)) / 2, y: node.y };
}
