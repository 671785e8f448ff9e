// A result's network, edge list, cells and matrix, which follow one chosen edge.

import { get } from "../api.js";
import { button, card, h, showError } from "../dom.js";
import { count, jobName, signWord, text } from "../format.js";
import { rowsOf, table } from "../table.js";
import { cellsView } from "./cells.js";
import { fitsMatrix, matrixView } from "./matrix.js";
import { networkCard, saveButton } from "./network.js";

const MANY_VARIABLES = 25;
const EXPORTS = {
  GraphML: "network.graphml",
  DOT: "network.dot",
  CSV: "network.csv",
  Report: "report.html",
};

export const SIGN_KEYS = [
  { text: "activates", sign: 1 },
  { text: "inhibits", sign: -1 },
  { text: "sign not settled", sign: 0 },
];
const KEYS = [
  ...SIGN_KEYS,
  { text: "on a feedback loop", shade: "vermilion" },
  { text: "less probable", width: 0.8 },
];

/** Call `start()` once both parts are on the page. */
export function explorer(page, { job, options, dataset, files }) {
  const { network } = files.overview;
  const candidates = network.edges;
  const cells = cellsView(options, dataset, page.signal);
  const grid = matrixView(page.signal, reveal);
  const graph = networkCard(page, {
    title: "Network",
    name: jobName(job),
    network,
    keys: KEYS,
    depict,
    chooseEdge: reveal,
    buttons: Object.entries(EXPORTS).map(([format, name]) =>
      saveButton(format, () => files.saveDrawing(name, graph.query())),
    ),
  });
  const undrawn = h("input", { type: "checkbox", onchange: () => listAll().catch(showError) });
  let everyEdge, shown;

  async function listAll() {
    everyEdge ??= await files.rows("edges");
    graph.redraw();
  }

  const edgeButton = (row) =>
    button(`${row.cause} → ${row.effect}`, () => choose(row.cause, row.effect), { class: "link" });
  const list = table(
    "Edges",
    [
      { key: "cause", title: "Cause → effect", show: edgeButton },
      "probability",
      { key: "sign", show: (row) => signWord(row.sign) || "not settled" },
      {
        key: "effect_size",
        show: (row) => text(row.effect_size && +row.effect_size.toPrecision(2)),
      },
      ...(candidates[0]?.rests_on
        ? [{ key: "rests_on", show: (row) => h("span", { title: row.reagents }, row.rests_on) }]
        : []),
    ],
    candidates,
  );

  function depict({ threshold, around, near, drawn }) {
    const inLoop = (edge) => edge.loop_level >= threshold;
    shown = drawn(candidates);
    const listed = undrawn.checked && everyEdge ? everyEdge.filter(near) : shown;
    list.update(listed.toSorted((a, b) => (a.cause === around) - (b.cause === around)));
    const rare = onCycles(shown).filter((edge) => !inLoop(edge)).length;
    const rarely =
      `${count(rare, "edge")} ${rare === 1 ? "closes" : "close"} a loop in this picture that is ` +
      `whole in fewer than ${Math.round(100 * threshold)}% of the subsamples.`;
    return {
      edges: shown.map((edge) => ({ ...edge, shade: inLoop(edge) ? "vermilion" : "ink" })),
      tally: `${count(shown.length, "edge")}, ${shown.filter(inLoop).length} on loops${rare ? " that are often whole" : ""}`,
      caveats: [network.caveat, rare && rarely].filter(Boolean),
    };
  }

  function choose(cause, effect) {
    page.remember({ cause, effect });
    graph.mark({ cause, effect });
    return cells.draw(cause, effect);
  }

  function reveal(cause, effect) {
    choose(cause, effect).then(() => cells.element.scrollIntoView({ block: "nearest" }), showError);
  }

  const isLarge = network.variables.length > MANY_VARIABLES;
  const regulators = isLarge && regulatorCard(files.overview.tables, graph.centre);
  const element = h(
    isLarge ? "div.explorer.large" : "div.explorer",
    graph.element,
    regulators,
    card(
      null,
      h("div.heading", h("h2", "Edges"), h("label", undrawn, " Also those not drawn")),
      list.element,
    ),
    cells.element,
  );
  const matrixCard =
    fitsMatrix(network.variables) &&
    card(
      "Edge probabilities",
      h(
        "p.quiet",
        "The row's variable acts directly on the column's. Click an entry to see its cells.",
      ),
      h("div.sideways", grid.element),
    );

  async function drawMatrix() {
    const matrix = await get(`jobs/${job.id}/edge-probabilities`, page.signal);
    await grid.draw(
      matrix,
      network.nodes.map(({ label }) => label),
    );
  }

  async function start() {
    graph.start();
    const asked = ["cause", "effect"].map((end) => page.query.get(end));
    const likeliest = shown[0] ?? candidates[0];
    await Promise.all([
      matrixCard && drawMatrix(),
      asked.every((name) => network.variables.includes(name))
        ? choose(...asked)
        : likeliest && cells.draw(likeliest.cause, likeliest.effect),
    ]);
  }

  return { element, matrixCard, start, query: graph.query };
}

/** A screen's regulators, from which the network around each is reached. */
function regulatorCard(tables, centre) {
  const { columns, values, length } = tables.find(({ name }) => name === "regulators") ?? {};
  if (!length || !values) return null;
  const show = ({ regulator }) => button(regulator, () => centre(regulator), { class: "link" });
  const few = [{ key: "regulator", show }, "affects", "targets"];
  return h(
    "section.card.regulators",
    h("h2", "Regulators"),
    h("p.quiet", "How many genes each affects by any path, and its direct targets."),
    table("Regulators", few, rowsOf(columns, values)).element,
  );
}

/** The edges from whose effect the others lead back to their cause. */
function onCycles(edges) {
  const leaving = Map.groupBy(edges, (edge) => edge.cause);
  const reach = (start) => {
    const reached = new Set([start]);
    for (const name of reached) leaving.get(name)?.forEach(({ effect }) => reached.add(effect));
    return reached;
  };
  const reached = new Map([...leaving.keys()].map((name) => [name, reach(name)]));
  return edges.filter(({ cause, effect }) => reached.get(effect)?.has(cause));
}
