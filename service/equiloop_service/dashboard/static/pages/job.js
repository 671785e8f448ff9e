// One job: its progress and its matrix so far, then its result.

import { get, poll, remove } from "../api.js";
import { button, card, fill, h, heading } from "../dom.js";
import { count, inFormWords, jobName, kindName, moment } from "../format.js";
import { fitsMatrix, matrixView } from "../result/matrix.js";
import { showResult } from "../result/result.js";
import { datasetLink, datasetOf, optionList } from "./datasets.js";
import { mayChange, statusLine, unfinished } from "./status.js";

export async function jobPage(page, id) {
  const { show, signal, me } = page;
  let job = await get(`jobs/${id}`, signal);
  const dataset = await datasetOf(job.dataset_id, signal);
  const status = statusLine(job, me);
  const actions = h("span");
  const discard = button("Delete", async () => {
    if (!confirm(`Delete “${jobName(job)}” and its results for good?`)) return;
    await remove(`jobs/${id}`);
    location.hash = "/jobs";
  });
  const source = dataset && [" of ", datasetLink(dataset)];
  const content = h("div.stack");
  const options = card("Options", optionList(job.options));
  show(
    heading(
      jobName(job),
      [kindName(job.kind), source, ` · ${job.owner} · ${moment(job.created_at)}`],
      status.element,
      mayChange(me, job) && discard,
      !me.read_only && h("a.button", { href: `#/jobs/new?like=${id}` }, "Run again…"),
      actions,
    ),
    h("div.stack", content, options),
  );

  const showMatrix = dataset && fitsMatrix(dataset.variables) && liveMatrix(content, signal);
  if (unfinished(job)) {
    fill(content, card(null, h("p.empty", "You can close this page: the job goes on.")));
  }
  await poll(signal, async () => {
    status.update((job = await get(`jobs/${id}`, signal)));
    if (!unfinished(job)) return true;
    if (showMatrix) await showMatrix(job);
  });

  if (job.status === "succeeded") {
    options.remove(); // the result has them beside its methods
    await showResult(page, { content, actions }, job, dataset);
  } else if (job.status === "failed") {
    fill(content, card("Why it failed", h("p", inFormWords(job.error))));
  } else if (job.status === "cancelled") {
    fill(content, card(null, h("p", "This job was cancelled, so it has no result.")));
  }
}

/** A function that redraws the matrix whenever more of the job is done. */
function liveMatrix(content, signal) {
  const matrix = matrixView(signal);
  const caption = h("p.quiet");
  const section = card("Edge probabilities so far", caption, matrix.element);
  let subsamples = 0;

  return async (job) => {
    if (!job.units_done) return;
    const sofar = await get(`jobs/${job.id}/edge-probabilities`, signal).catch(() => null);
    if (!(sofar?.subsamples > subsamples)) return; // nothing new, or a kind without a matrix
    subsamples = sofar.subsamples;
    if (!section.isConnected) fill(content, section);
    fill(caption, `From ${count(subsamples, "subsample")}. These will still change.`);
    await matrix.draw(sofar);
  };
}
