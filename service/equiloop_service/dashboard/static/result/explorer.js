// A result's network, edge list, cells and matrix, which follow one chosen edge.

import { button, card, fill, h, select, showError } from "../dom.js";
import { count, probability, text } from "../format.js";
import { colour } from "../libraries.js";
import { rowsOf, table } from "../table.js";
import { cellsView } from "./cells.js";
import { graphView, legend, thresholdSlider } from "./graph.js";
import { matrixView } from "./matrix.js";

const SIGNS = new Map([
  [1, "activates"],
  [-1, "inhibits"],
]);
const MANY_VARIABLES = 25;

export const edgesOf = ({ edges }) => rowsOf(Object.keys(edges), Object.values(edges));

/** `rows` are those of edges.csv. Call `start()` once both parts are on the page. */
export function explorer({ job, dataset, network, rows, matrix }, signal) {
  const candidates = edgesOf(network);
  const cells = cellsView(job, dataset, signal);
  const graph = graphView(network, signal, { chooseEdge: reveal, chooseVariable: focusOn });
  const grid = matrixView(signal, reveal);
  const threshold = thresholdSlider(network.threshold, redraw);
  const around = select([["", "all variables"], ...network.variables], "", {
    onchange: () => focusOn(around.value),
  });
  const tally = h("span.quiet", { role: "status" });
  const near = ({ cause, effect }) => ["", cause, effect].includes(around.value);
  const [strongest] = candidates;

  const edgeButton = (row) =>
    button(`${row.cause} → ${row.effect}`, () => choose(row.cause, row.effect), { class: "link" });
  const list = table(
    "Edges",
    [
      { key: "cause", title: "Cause → effect", show: edgeButton },
      { key: "probability", show: (row) => probability(row.probability) },
      { key: "sign", show: (row) => SIGNS.get(row.sign) },
      {
        key: "effect_size",
        show: (row) => text(row.effect_size && +row.effect_size.toPrecision(2)),
      },
    ],
    rows,
  );

  function redraw() {
    const shown = candidates.filter((edge) => edge.probability >= threshold.read() && near(edge));
    const inLoop = (edge) => edge.loop_level >= threshold.read();
    graph.draw(
      shown.map((edge) => ({ ...edge, colour: colour(inLoop(edge) ? "vermilion" : "ink") })),
    );
    fill(tally, `${count(shown.length, "edge")}, ${shown.filter(inLoop).length} on loops`);
    return shown;
  }

  function focusOn(variable) {
    if (!variable && !around.dataset.focused) return;
    around.value = around.dataset.focused = variable;
    list.update(rows.filter(near));
    const neighbours = redraw().flatMap(({ cause, effect }) => [cause, effect]);
    graph.fit(variable ? [variable, ...neighbours] : []);
  }

  function choose(cause, effect) {
    graph.mark({ cause, effect });
    return cells.draw(cause, effect);
  }

  function reveal(cause, effect) {
    choose(cause, effect).then(() => cells.element.scrollIntoView({ block: "nearest" }), showError);
  }

  const element = h(
    network.variables.length > MANY_VARIABLES ? "div.explorer.large" : "div.explorer",
    h(
      "section.card.network",
      h(
        "div.heading",
        h("div.row", h("h2", "Network"), tally),
        h("div.row", threshold.element, h("label.row", "Around", around)),
      ),
      network.caveat ? h("p.quiet", network.caveat) : null,
      graph.element,
      legend({
        activates: "arrow",
        inhibits: "bar",
        "sign not settled": "dot",
        "on a feedback loop": "vermilion",
        "less probable": "thin",
      }),
    ),
    card("Edges", list.element),
    cells.element,
  );
  const matrixCard = card(
    "Edge probabilities",
    h(
      "p.quiet",
      "The row's variable acts directly on the column's. Click an entry to see its cells.",
    ),
    h("div.sideways", grid.element),
  );

  async function start() {
    graph.start();
    redraw();
    graph.fit();
    await Promise.all([
      grid.draw(matrix),
      strongest && cells.draw(strongest.cause, strongest.effect),
    ]);
  }

  return { element, matrixCard, start };
}
