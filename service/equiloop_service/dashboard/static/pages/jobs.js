// The queue and the finished jobs, kept up to date.

import { get, poll } from "../api.js";
import { button, card, fill, h, heading, select } from "../dom.js";
import { count, jobName, kindName, moment } from "../format.js";
import { statusLine } from "./status.js";

const STATUSES = ["queued", "running", "succeeded", "failed", "cancelled"];

export async function jobsPage({ show, signal, me, query }) {
  const rows = new Map();
  const body = h("tbody");
  const load = h("span");
  const empty = h(
    "p.empty",
    { hidden: true },
    "No jobs here. Upload a dataset, then start a job on it.",
  );
  const older = h("a.button", { hidden: true }, "Older jobs");
  const ticked = () => [...body.querySelectorAll(":checked")].map((box) => box.value);
  const compare = button("Compare two", () => {
    if (ticked().length !== 2) throw new Error("Tick two finished jobs to compare them.");
    location.hash = `/jobs/${ticked()[1]}/against/${ticked()[0]}`;
  });

  function filter(name, label, choices) {
    const onchange = ({ target }) => {
      query.delete("cursor");
      target.value ? query.set(name, target.value) : query.delete(name);
      history.replaceState(null, "", `#/jobs?${query}`);
    };
    return select(choices, query.get(name), { onchange, "aria-label": label });
  }

  function row(job) {
    const status = statusLine(job, me);
    const tick = h("input", {
      type: "checkbox",
      value: job.id,
      "aria-label": `Compare ${jobName(job)}`,
    });
    const link = h("a", { href: `#/jobs/${job.id}` }, jobName(job));
    const cells = [
      tick,
      link,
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
    const [page, service] = await Promise.all([
      get(`jobs?${query}`, signal),
      get("service", signal),
    ]);
    const current = new Set(page.items.map((job) => job.id));
    for (const [id, { element }] of rows) {
      if (!current.has(id)) (element.remove(), rows.delete(id));
    }
    page.items.forEach((job, position) => {
      if (!rows.has(job.id)) {
        rows.set(job.id, row(job));
        body.insertBefore(rows.get(job.id).element, body.rows[position]);
      }
      rows.get(job.id).update(job);
    });
    empty.hidden = page.items.length > 0;
    older.hidden = page.next == null;
    older.href = `#/jobs?${new URLSearchParams({ ...Object.fromEntries(query), cursor: page.next })}`;
    const { running_jobs, queued_jobs, busy_actors, actors } = service;
    fill(
      load,
      `${running_jobs} running, ${queued_jobs} queued · ${busy_actors} of ${count(actors, "core")} busy`,
    );
  }

  const titles = ["Compare", "Job", "Kind", "Owner", "Submitted", "Status"];
  show(
    heading(
      "Jobs",
      load,
      filter("owner", "Whose jobs", [
        ["", "Everyone's"],
        [me.name, "Mine"],
      ]),
      filter("status", "Status", [["", "Any status"], ...STATUSES]),
      compare,
      !me.read_only && [
        h("a.button", { href: "#/datasets/new" }, "Upload data"),
        h("a.button.primary", { href: "#/jobs/new" }, "New job"),
      ],
    ),
    card(
      null,
      h(
        "table.queue",
        h(
          "thead",
          h(
            "tr",
            titles.map((title) => h("th", title)),
          ),
        ),
        body,
      ),
      empty,
      older,
    ),
  );
  await poll(signal, refresh);
}
