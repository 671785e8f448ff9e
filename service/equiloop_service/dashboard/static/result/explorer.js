// A result's network, edge list, cells and matrix, which follow one chosen edge.

import { get } from "../api.js";
import { button, card, fill, h, showError } from "../dom.js";
import { count, jobName, probability, signWord, text } from "../format.js";
import { table } from "../table.js";
import { cellsView } from "./cells.js";
import { matrixView } from "./matrix.js";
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
  let everyEdge;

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
      { key: "probability", show: (row) => probability(row.probability) },
      { key: "sign", show: (row) => signWord(row.sign) },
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

  function depict({ threshold, around, near }) {
    const likely = (edge) => edge.probability >= threshold;
    const inLoop = (edge) => edge.loop_level >= threshold;
    const shown = candidates.filter((edge) => likely(edge) && near(edge));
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

  const element = h(
    network.variables.length > MANY_VARIABLES ? "div.explorer.large" : "div.explorer",
    graph.element,
    card(
      null,
      h("div.heading", h("h2", "Edges"), h("label", undrawn, " Also those not drawn")),
      list.element,
    ),
    cells.element,
  );
  const matrixArea = h("div.sideways");
  const matrixCard = card(
    "Edge probabilities",
    h(
      "p.quiet",
      "The row's variable acts directly on the column's. Click an entry to see its cells.",
    ),
    fill(matrixArea, network.focus && button("Draw the whole matrix", drawMatrix)),
  );

  async function drawMatrix() {
    const matrix = await get(`jobs/${job.id}/edge-probabilities`, page.signal);
    fill(matrixArea, grid.element);
    await grid.draw(
      matrix,
      network.nodes.map(({ label }) => label),
    );
  }

  async function start() {
    graph.start();
    const asked = ["cause", "effect"].map((end) => page.query.get(end));
    const around = page.query.get("around");
    const strongest = candidates.find((e) => !around || [e.cause, e.effect].includes(around));
    await Promise.all([
      network.focus || drawMatrix(),
      asked.every((name) => network.variables.includes(name))
        ? choose(...asked)
        : strongest && cells.draw(strongest.cause, strongest.effect),
    ]);
  }

  return { element, matrixCard, start, query: graph.query, centre: graph.centre };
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
