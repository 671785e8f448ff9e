// Two results' networks drawn as one, beside their edges in order of difference.

import { card, h } from "../dom.js";
import { jobName, probability, signWord } from "../format.js";
import { table } from "../table.js";
import { SIGN_KEYS } from "./explorer.js";
import { edgeKey } from "./graph.js";
import { networkCard } from "./network.js";

const VERDICTS = {
  both: { shade: "ink" },
  "only A": { shade: "blue", dashes: [7, 4] },
  "only B": { shade: "vermilion" },
  "opposite signs": { shade: "purple", dashes: [10, 3, 2, 3] },
  "unidentified in the other": { shade: "muted", dashes: [1, 4] },
  "variable not in the other": { shade: "muted", dashes: [4, 4] },
};

/** Each of the two `sides` has its `job`, `overview` and `matrix`. */
export function edgeComparison(page, sides) {
  const rows = compared(sides);
  const inSide = (p, sign) =>
    p === undefined ? "no such variable" : `${probability(p)} ${signWord(sign)}`.trim();
  const difference = (row) =>
    row.opposite ? h("b", "opposite signs") : row.difference?.toFixed(2).replace("-", "−");
  const list = table(
    "Edges in both jobs",
    [
      { key: "cause", title: "Cause → effect", show: (row) => `${row.cause} → ${row.effect}` },
      { key: "a", show: (row) => inSide(row.a, row.signs[0]) },
      { key: "b", show: (row) => inSide(row.b, row.signs[1]) },
      { key: "difference", title: "B − A", show: difference },
    ],
    rows,
  );

  function depict({ threshold, drawn }) {
    const verdict = ({ a, b, signs }) => {
      if (a === undefined || b === undefined) return "variable not in the other";
      if (a === null || b === null) return "unidentified in the other";
      if (Math.min(a, b) < threshold) return a > b ? "only A" : "only B";
      return signs[0] * signs[1] < 0 ? "opposite signs" : "both";
    };
    const marked = (row) => ({ ...row, opposite: verdict(row) === "opposite signs" });
    const shown = drawn(rows).map(marked);
    list.update(shown.toSorted((x, y) => y.opposite - x.opposite));
    const groups = Map.groupBy(shown, verdict);
    const dressed = (row) => ({
      ...row,
      ...VERDICTS[verdict(row)],
      sign: row.opposite ? 0 : row.sign,
    });
    const tally = Object.keys(VERDICTS)
      .filter((name, index) => index < 3 || groups.has(name))
      .map((name) => `${name}: ${groups.get(name)?.length ?? 0}`);
    const caveats = sides
      .filter(({ overview }) => overview.network.caveat)
      .map(({ letter, overview }) => `${letter}: ${overview.network.caveat}`);
    return { edges: shown.map(dressed), tally: tally.join(" · "), caveats };
  }

  const graph = networkCard(page, {
    title: "Both networks",
    name: sides.map(({ letter, job }) => `${letter}: ${jobName(job)}`).join(" · "),
    network: joined(...sides.map(({ overview }) => overview.network)),
    keys: [...Object.entries(VERDICTS).map(([text, style]) => ({ text, ...style })), ...SIGN_KEYS],
    depict,
  });
  const element = h(
    "div.explorer.comparison",
    graph.element,
    card("Edges, largest difference first", list.element),
  );
  return { element, start: graph.start };
}

/** Every edge of either side. `a` and `b` are undefined where that side lacks a variable. */
function compared(sides) {
  const [inA, inB] = sides.map(({ matrix }) => {
    const number = new Map(matrix.variables.map((name, index) => [name, index]));
    return ({ cause, effect }) => matrix.probabilities[number.get(cause)]?.[number.get(effect)];
  });
  const keyed = (edges) => new Map(edges.map((edge) => [edgeKey(edge), edge]));
  const own = sides.map(({ overview }) => overview.network.edges);
  const byKey = own.map(keyed);
  const likelier = keyed(own.flat().toSorted((x, y) => x.probability - y.probability));
  const size = (row) => Math.abs(row.difference ?? row.probability);
  return [...likelier]
    .map(([key, edge]) => {
      const [a, b] = [inA(edge), inB(edge)];
      const signs = byKey.map((edges) => edges.get(key)?.sign);
      return { ...edge, a, b, signs, difference: a == null || b == null ? null : b - a };
    })
    .toSorted((x, y) => size(y) - size(x));
}

/** A's layout, with the variables that only B has to its right, as B lays them out. */
function joined(a, b) {
  const [own, theirs] = [a, b].map(({ nodes, variables }) => nodes.slice(0, variables.length));
  const extra = theirs.filter(({ name }) => !a.variables.includes(name));
  const right = Math.max(...own.map(({ x, width }) => x + width / 2));
  const left = Math.min(...extra.map(({ x, width }) => x - width / 2));
  const nodes = [...own, ...extra.map((node) => ({ ...node, x: node.x - left + right + 60 }))];
  return { ...a, nodes, variables: nodes.map(({ name }) => name), aims: [], focus: null };
}
