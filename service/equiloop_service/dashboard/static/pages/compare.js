// Two finished jobs side by side: their options, and the edges on which they differ.

import { get } from "../api.js";
import { card, fill, h, heading } from "../dom.js";
import { datasetName, jobName, probability, words } from "../format.js";
import { colour, loadVisNetwork } from "../libraries.js";
import { edgesOf } from "../result/explorer.js";
import { edgeKey, graphView, legend, thresholdSlider } from "../result/graph.js";
import { optionText, overviewOf, pictureCard } from "../result/result.js";
import { table } from "../table.js";
import { datasetOf } from "./datasets.js";

const VERDICTS = {
  both: { shade: "ink", sample: "" },
  "only A": { shade: "blue", dashes: [10, 6], sample: "blue dashed" },
  "only B": { shade: "vermilion", sample: "vermilion" },
  "unidentified in the other": { shade: "muted", dashes: [1, 6], sample: "muted dotted" },
};

export async function comparePage({ show, signal }, ...ids) {
  const sides = await Promise.all(
    ids.map(async (id, index) => {
      const job = await get(`jobs/${id}`, signal);
      const overview = await overviewOf(job, signal);
      const matrix = overview.network && (await get(`jobs/${id}/edge-probabilities`, signal));
      return { letter: "AB"[index], job, overview, matrix, dataset: await datasetOf(job, signal) };
    }),
  );
  const edges = sides.every((side) => side.matrix) && edgeComparison(sides, signal);
  if (edges) await loadVisNetwork();
  const summary = ({ letter, job, overview }) =>
    card(
      [`${letter}: `, h("a", { href: `#/jobs/${job.id}` }, jobName(job))],
      h("p", overview.findings.join(" ")),
    );
  const pictures = ({ job, overview }) =>
    h(
      "div.stack",
      overview.pictures.map((p) => pictureCard(job, p, signal)),
    );
  show(
    heading("Two jobs compared"),
    h(
      "div.stack",
      h("div.columns", sides.map(summary)),
      card("Settings that differ", settings(sides)),
      edges ? edges.element : h("div.columns", sides.map(pictures)),
    ),
  );
  if (edges) edges.start();
}

function settings(sides) {
  const [a, b] = sides.map(({ job, dataset }) => ({
    kind: job.kind,
    dataset: dataset ? datasetName(dataset) : job.dataset_id,
    ...job.options,
  }));
  const rows = Object.keys(a)
    .filter((name) => name in b)
    .map((name) => ({ setting: words(name), a: optionText(a[name]), b: optionText(b[name]) }))
    .filter((row) => row.a !== row.b);
  return rows.length
    ? table("Settings that differ", ["setting", "a", "b"], rows).element
    : h("p", "None.");
}

function edgeComparison(sides, signal) {
  const [inA, inB] = sides.map(({ matrix }) => {
    const number = new Map(matrix.variables.map((name, index) => [name, index]));
    return ({ cause, effect }) => matrix.probabilities[number.get(cause)]?.[number.get(effect)];
  });
  const [edgesA, edgesB] = sides.map(({ overview }) => edgesOf(overview.network));
  const either = [...edgesA, ...edgesB].toSorted((x, y) => x.probability - y.probability);
  const rows = [...new Map(either.map((edge) => [edgeKey(edge), edge])).values()] // the more probable wins
    .map((edge) => ({ ...edge, a: inA(edge), b: inB(edge) }))
    .filter(({ a, b }) => a !== undefined && b !== undefined) // on variables that both have
    .map((row) => ({ ...row, difference: row.a == null || row.b == null ? null : row.b - row.a }))
    .toSorted(
      (x, y) => Math.abs(y.difference ?? y.probability) - Math.abs(x.difference ?? x.probability),
    );

  const { network } = sides[0].overview;
  const graph = graphView(network, signal);
  const threshold = thresholdSlider(network.threshold, redraw);
  const tally = h("p.quiet", { role: "status" });

  function verdict({ a, b }) {
    if (a == null || b == null) return "unidentified in the other";
    if (Math.min(a, b) >= threshold.read()) return "both";
    return a > b ? "only A" : "only B";
  }

  function redraw() {
    const shown = rows.filter((row) => row.probability >= threshold.read());
    const style = (row) => VERDICTS[verdict(row)];
    graph.draw(
      shown.map((row) => ({ ...row, dashes: style(row).dashes, colour: colour(style(row).shade) })),
    );
    const groups = Map.groupBy(shown, verdict);
    fill(
      tally,
      Object.keys(VERDICTS)
        .map((name) => `${name}: ${groups.get(name)?.length ?? 0}`)
        .join(" · "),
    );
  }

  const list = table(
    "Edges in both jobs",
    [
      { key: "cause", title: "Cause → effect", show: (row) => `${row.cause} → ${row.effect}` },
      ...["a", "b"].map((key) => ({ key, show: (row) => probability(row[key]) })),
      {
        key: "difference",
        title: "B − A",
        show: (row) => row.difference?.toFixed(2).replace("-", "−"),
      },
    ],
    rows,
  );
  const element = h(
    "div.explorer.comparison",
    h(
      "section.card.network",
      h("div.heading", h("h2", "Both networks"), threshold.element),
      tally,
      graph.element,
      legend(
        Object.fromEntries(Object.entries(VERDICTS).map(([name, { sample }]) => [name, sample])),
      ),
    ),
    card("Edges, largest difference first", list.element),
  );

  function start() {
    graph.start();
    redraw();
    graph.fit();
  }

  return { element, start };
}
