// Two finished jobs side by side: their options, and the edges on which they differ.

import { get } from "../api.js";
import { card, h, heading } from "../dom.js";
import { datasetName, jobName, kindName, optionText, words } from "../format.js";
import { edgeComparison } from "../result/comparison.js";
import { resultFiles } from "../result/files.js";
import { pictureCard } from "../result/result.js";
import { table } from "../table.js";
import { datasetOf } from "./datasets.js";

export async function comparePage(page, ...ids) {
  const { show, signal } = page;
  const sides = await Promise.all(
    ids.map(async (id, index) => {
      const job = await get(`jobs/${id}`, signal);
      const files = await resultFiles(job, signal);
      const { overview } = files;
      const matrix = overview.network && (await get(`jobs/${id}/edge-probabilities`, signal));
      const dataset = await datasetOf(job.dataset_id, signal);
      return { letter: "AB"[index], job, files, overview, matrix, dataset };
    }),
  );
  const edges = sides.every((side) => side.matrix) && edgeComparison(page, sides);
  const summary = ({ letter, job, overview }) =>
    card(
      [`${letter}: `, h("a", { href: `#/jobs/${job.id}` }, jobName(job))],
      h("p", overview.findings.join(" ")),
    );
  const pictures = ({ files, overview }) =>
    h(
      "div.stack",
      overview.pictures.map((p) => pictureCard(files, p)),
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
    kind: kindName(job.kind),
    dataset: dataset ? datasetName(dataset) : job.dataset_id,
    ...job.options,
  }));
  const shown = (side, name) => (name in side ? optionText(side[name]) : "does not apply");
  const rows = Object.keys({ ...a, ...b })
    .map((name) => ({ setting: words(name), a: shown(a, name), b: shown(b, name) }))
    .filter((row) => row.a !== row.b);
  return rows.length
    ? table("Settings that differ", ["setting", "a", "b"], rows).element
    : h("p", "None.");
}
