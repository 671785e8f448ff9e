// The list of datasets, and one dataset with its design and data check.

import { get, getFile, remove, save } from "../api.js";
import { bullets, button, card, chips, glossary, h, heading } from "../dom.js";
import { count, datasetTitle, inFormWords, jobName, moment, optionText, words } from "../format.js";
import { table } from "../table.js";
import { mayChange } from "./status.js";

export async function datasetsPage({ show, signal, me, query }) {
  const page = await get(`datasets?${query}`, signal);
  const columns = [
    { key: "name", show: datasetLink },
    { key: "variable_count", title: "Variables" },
    { key: "condition_count", title: "Conditions" },
    { key: "cell_count", title: "Cells" },
    "owner",
    { key: "created_at", title: "Uploaded", show: (row) => moment(row.created_at) },
  ];
  show(
    heading(
      "Datasets",
      null,
      !me.read_only && h("a.button.primary", { href: "#/datasets/new" }, "Upload data"),
    ),
    card(
      null,
      page.items.length
        ? table("Datasets", columns, page.items).element
        : h("p.empty", "No datasets yet."),
      page.next != null &&
        h("a.button", { href: `#/datasets?cursor=${page.next}` }, "Older datasets"),
    ),
  );
}

export const datasetLink = (dataset) =>
  h("a", { href: `#/datasets/${dataset.id}` }, datasetTitle(dataset));

/** Null if there is none: a result outlives its dataset. */
export async function datasetOf(id, signal) {
  try {
    return id ? await get(`datasets/${encodeURIComponent(id)}`, signal) : null;
  } catch (error) {
    if (error.status === 404) return null;
    throw error;
  }
}

export const optionList = (options) =>
  glossary(Object.entries(options).map(([name, value]) => [words(name), optionText(value)]));

export const findingList = (findings) =>
  bullets(
    "ul.warning",
    findings.map((f) => inFormWords(f.message)),
  );

export async function datasetPage({ show, signal, me }, id) {
  const [dataset, jobs] = await Promise.all([
    get(`datasets/${id}`, signal),
    get(`jobs?dataset_id=${id}`, signal),
  ]);
  const discard = button("Delete", async () => {
    if (!confirm(`Delete “${datasetTitle(dataset)}” for good? Finished jobs keep their results.`))
      return;
    await remove(`datasets/${id}`);
    location.hash = "/datasets";
  });
  const size = [
    count(dataset.cell_count, "cell"),
    count(dataset.variable_count, "variable"),
    count(dataset.condition_count, "condition"),
  ];
  const start = (kind) => ({ href: `#/jobs/new?dataset=${id}&kind=${kind}` });
  show(
    heading(
      datasetTitle(dataset),
      `${size.join(", ")} · ${dataset.owner} · ${moment(dataset.created_at)}`,
      mayChange(me, dataset) && discard,
      !me.read_only && h("a.button.primary", start("search"), "New job"),
    ),
    h(
      "div.columns",
      h(
        "div.stack",
        card(
          "Data check",
          findingList(dataset.data_check) || h("p", "Nothing to report."),
          bullets("ul", dataset.notes.map(inFormWords)),
          !me.read_only &&
            h("a", start("check"), "Draw the cells, and each condition against the control"),
        ),
        card("Variables", chips(dataset.variables)),
        Object.keys(dataset.groups).length > 0 &&
          card(
            "Groups of cells",
            glossary(
              Object.entries(dataset.groups).map(([name, values]) => [name, values.join(", ")]),
            ),
          ),
        originCard(dataset.origin),
        jobs.items.length > 0 &&
          card(
            "Jobs",
            h(
              "ul",
              jobs.items.map((job) =>
                h("li", h("a", { href: `#/jobs/${job.id}` }, jobName(job)), ` · ${job.status}`),
              ),
            ),
          ),
      ),
      designCard(dataset, me, signal),
    ),
  );
}

function originCard({ files, reading_options: options, copy_of: original }) {
  if (!files.length && !original) return null;
  return card(
    "Source",
    original &&
      h("p", "A copy of ", h("a", { href: `#/datasets/${original}` }, "another dataset"), "."),
    chips(files),
    optionList(options),
  );
}

function designCard({ id, design, conditions }, me, signal) {
  const cells = new Map(conditions.map(({ name, cells }) => [name, cells]));
  const rows = design.map((row) => ({
    ...row,
    type: row.type ?? "control",
    cells: cells.get(row.condition),
  }));
  const optional = ["reagent", { key: "dose", show: (row) => row.dose }, "batch"].filter((column) =>
    design.some((row) => row[column.key ?? column]),
  );
  const download = async () =>
    save(await getFile(`datasets/${id}/design`, signal), "design.csv", signal);
  return card(
    null,
    h(
      "div.heading",
      h("h2", "Design"),
      h(
        "div.row",
        button("Download design", download),
        !me.read_only && h("a.button", { href: `#/datasets/${id}/mend` }, "Mend in a copy…"),
      ),
    ),
    table("Design", ["condition", "type", "target", ...optional, "cells"], rows).element,
  );
}
