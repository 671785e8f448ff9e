// A finished job. Its words, pictures and numbers are the result's own files.

import { get } from "../api.js";
import { bullets, button, card, fill, h, showError } from "../dom.js";
import { count, inFormWords, words } from "../format.js";
import { findingList, optionList } from "../pages/datasets.js";
import { table } from "../table.js";
import { explorer } from "./explorer.js";
import { resultFiles } from "./files.js";

export function pictureCard(files, { name, title, caption }) {
  const image = h("img", { alt: title });
  files.picture(`${name}.svg`).then((address) => (image.src = address), showError);
  const save = (type) =>
    button(type.toUpperCase(), () => files.savePicture(`${name}.${type}`), {
      "aria-label": `Download ${title} as ${type.toUpperCase()}`,
    });
  return card(
    null,
    h("div.heading", h("h2", title), h("div.row", save("svg"), save("png"))),
    h("p.quiet", caption),
    image,
  );
}

function foldedTable(files, { name, columns, length }, open) {
  const summary = h("summary", `${words(name)} (${count(length, "row")})`);
  const content = h("div", "Loading…");
  const details = h("details", { open }, summary, content);
  const show = async () =>
    fill(content, table(words(name), columns, await files.rows(name)).element);
  details.addEventListener("toggle", () => show().catch(showError), { once: true });
  return details;
}

/** Fills `content`, and puts the report's button into `actions`. */
export async function showResult(page, { content, actions }, job, dataset) {
  const { signal } = page;
  const [summary, files, stored] = await Promise.all([
    get(`jobs/${job.id}/result`, signal),
    resultFiles(job, signal),
    get(`jobs/${job.id}/files`, signal),
  ]);
  const { overview } = files;
  const { network } = overview;
  const edges = network && explorer(page, { job, options: summary.options, dataset, files });
  // The explorer shows these in a form that can be clicked.
  const live = edges ? ["network", "neighbourhood", edges.matrixCard && "edge_probabilities"] : [];
  const pictures = overview.pictures.filter(({ name }) => !live.includes(name));
  const lists = overview.tables.filter(({ length }) => length);
  const saveReport = () => files.saveDrawing("report.html", edges?.query());
  const fileItem = ({ name }) =>
    h(
      "li",
      button(name, () => files.saveStored(name), { class: "link" }),
    );

  signal.throwIfAborted();
  fill(actions, button("Download report", saveReport, { class: "primary" }));
  fill(
    content,
    card(
      null,
      h("p.lead", overview.findings.join(" ")),
      findingList(summary.data_check ?? []),
      bullets("ul", summary.notes.map(inFormWords)),
    ),
    edges?.element,
    h(
      "div.gallery",
      edges?.matrixCard,
      pictures.map((picture) => pictureCard(files, picture)),
    ),
    lists.length > 0 &&
      card(
        "Tables",
        lists.map((list, index) => foldedTable(files, list, !network && index === 0)),
      ),
    h(
      "div.columns",
      card("Methods", h("p", overview.methods), optionList(summary.options)),
      card(
        "Files",
        network && h("p.quiet", `As the job wrote them, with the edges at ${network.threshold}.`),
        h("ul.files", stored.map(fileItem)),
      ),
    ),
  );
  await edges?.start();
}
