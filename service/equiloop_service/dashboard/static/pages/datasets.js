// The list of datasets, and one dataset with its design and data check.

import { get, remove } from "../api.js";
import { bullets, button, card, h, heading } from "../dom.js";
import { count, jobName, moment } from "../format.js";
import { table } from "../table.js";
import { mayChange } from "./status.js";

export async function datasetsPage({ show, signal, me, query }) {
  const page = await get(`datasets?${query}`, signal);
  const columns = [
    { key: "name", show: (row) => h("a", { href: `#/datasets/${row.id}` }, row.name || row.id) },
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

/** Null if there is none: a result outlives its dataset. */
export const datasetOf = (job, signal) =>
  job.dataset_id && get(`datasets/${job.dataset_id}`, signal).catch(() => null);

export const findingList = (findings) =>
  bullets(
    "ul.warning",
    findings.map((f) => f.message),
  );

export async function datasetPage({ show, signal, me }, id) {
  const [dataset, jobs] = await Promise.all([
    get(`datasets/${id}`, signal),
    get(`jobs?dataset_id=${id}`, signal),
  ]);
  const design = Map.groupBy(
    dataset.design.filter((row) => row.target),
    (row) => row.condition,
  );
  const conditions = dataset.conditions.map(({ name, cells }) => ({
    condition: name,
    interventions:
      design
        .get(name)
        ?.map((row) => `${row.target} (${row.type})`)
        .join(", ") ?? "none: a control",
    cells,
  }));
  const discard = button("Delete", async () => {
    if (!confirm(`Delete “${dataset.name}” for good? Finished jobs keep their results.`)) return;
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
      dataset.name || dataset.id,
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
          bullets("ul", dataset.notes),
          !me.read_only &&
            h("a", start("check"), "Draw the cells, and each condition against the control"),
        ),
        card(
          "Variables",
          h(
            "ul.chips",
            dataset.variables.map((name) => h("li", name)),
          ),
        ),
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
      card("Design", table("Design", ["condition", "interventions", "cells"], conditions).element),
    ),
  );
}
