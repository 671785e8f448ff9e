// The queue and the finished jobs, kept up to date.

import { get, poll } from "../api.js";
import { button, card, fill, h, headerRow, heading, select } from "../dom.js";
import { count, datasetTitle, jobName, kindName, moment } from "../format.js";
import { datasetLink, datasetOf } from "./datasets.js";
import { statusLine } from "./status.js";

const STATUSES = ["queued", "running", "succeeded", "failed", "cancelled"];
const SEARCHED = 500; // the most jobs that the API gives at once

// The jobs to compare, by id. They stay ticked from one page of the list to the next.
const ticked = new Map();

export async function jobsPage({ show, signal, me, query, remember }) {
  const rows = new Map();
  const datasets = new Map();
  const body = h("tbody");
  const load = h("span");
  const empty = h(
    "p.empty",
    { hidden: true },
    "No jobs here. Upload a dataset, then start a job on it.",
  );
  const older = h("a.button", { hidden: true }, "Older jobs");
  const compare = button("Compare two", () => {
    if (ticked.size !== 2) throw new Error("Tick two finished jobs to compare them.");
    const [a, b] = [...ticked.values()].sort((a, b) => a.created_at.localeCompare(b.created_at));
    location.hash = `/jobs/${a.id}/against/${b.id}`;
    ticked.clear();
  });
  const untick = button("", () => (ticked.clear(), showTicks()), { class: "link" });

  function showTicks() {
    for (const box of body.querySelectorAll("input")) box.checked = ticked.has(box.value);
    untick.hidden = !ticked.size;
    fill(untick, `Untick ${count(ticked.size, "job")}`);
  }

  const narrowing = (name, label) => ({
    "aria-label": label,
    oninput: ({ target }) => remember({ cursor: null, [name]: target.value || null }),
  });
  const filter = (name, label, choices) => select(choices, query.get(name), narrowing(name, label));
  const search = h("input", {
    type: "search",
    placeholder: "Search",
    value: query.get("search"),
    ...narrowing("search", "Search by name, dataset, kind or owner"),
  });

  function matches(job) {
    const dataset = datasets.get(job.dataset_id);
    const texts = [jobName(job), dataset && datasetTitle(dataset), job.kind, job.owner];
    return texts.join("\n").toLowerCase().includes(search.value.trim().toLowerCase());
  }

  /** The newest come at once, and any other when a job names it. */
  async function learnDatasets(jobs) {
    const unknown = () =>
      new Set(jobs.map((job) => job.dataset_id).filter((id) => !datasets.has(id)));
    if (unknown().size > 1) {
      for (const d of (await get("datasets?limit=500", signal)).items) datasets.set(d.id, d);
    }
    await Promise.all(
      [...unknown()].map(async (id) => datasets.set(id, await datasetOf(id, signal))),
    );
  }

  function row(job) {
    const status = statusLine(job, me);
    const tick = h("input", {
      type: "checkbox",
      value: job.id,
      "aria-label": `Compare ${jobName(job)}`,
      onchange: () => (tick.checked ? ticked.set(job.id, job) : ticked.delete(job.id), showTicks()),
    });
    const dataset = datasets.get(job.dataset_id);
    const link = h("a", { href: `#/jobs/${job.id}` }, jobName(job));
    const cells = [
      tick,
      link,
      dataset ? datasetLink(dataset) : job.dataset_id && "deleted",
      kindName(job.kind),
      job.owner,
      moment(job.created_at),
      status.element,
    ];
    const update = (job) => {
      status.update(job);
      tick.disabled = job.status !== "succeeded";
    };
    return {
      element: h(
        "tr",
        cells.map((cell) => h("td", cell)),
      ),
      update,
    };
  }

  async function refresh() {
    const asked = new URLSearchParams(query);
    asked.delete("search");
    if (search.value) asked.set("limit", SEARCHED);
    const [page, service] = await Promise.all([
      get(`jobs?${asked}`, signal),
      get("service", signal),
    ]);
    await learnDatasets(page.items);
    const jobs = page.items.filter(matches);
    const current = new Set(jobs.map((job) => job.id));
    for (const [id, { element }] of rows) {
      if (!current.has(id)) (element.remove(), rows.delete(id));
    }
    jobs.forEach((job, position) => {
      if (!rows.has(job.id)) {
        rows.set(job.id, row(job));
        body.insertBefore(rows.get(job.id).element, body.rows[position]);
      }
      rows.get(job.id).update(job);
    });
    showTicks();
    empty.hidden = jobs.length > 0;
    older.hidden = page.next == null;
    older.href = `#/jobs?${new URLSearchParams({ ...Object.fromEntries(query), cursor: page.next })}`;
    const { running_jobs, queued_jobs, busy_actors, actors } = service;
    fill(
      load,
      `${running_jobs} running, ${queued_jobs} queued · ${busy_actors} of ${count(actors, "core")} busy`,
    );
  }

  const titles = ["Compare", "Job", "Dataset", "Kind", "Owner", "Submitted", "Status"];
  showTicks();
  show(
    heading(
      "Jobs",
      load,
      search,
      filter("owner", "Whose jobs", [
        ["", "Everyone's"],
        [me.name, "Mine"],
      ]),
      filter("status", "Status", [["", "Any status"], ...STATUSES]),
      compare,
      untick,
      !me.read_only && [
        h("a.button", { href: "#/datasets/new" }, "Upload data"),
        h("a.button.primary", { href: "#/jobs/new" }, "New job"),
      ],
    ),
    card(null, h("table.queue", headerRow(titles), body), empty, older),
  );
  await poll(signal, refresh);
}
