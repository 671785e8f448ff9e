// A new job of any kind. With `?like=JOB` the form starts from that job's options.

import { get, post } from "../api.js";
import { card, fill, h, heading, select, showError } from "../dom.js";
import { datasetName, kindName } from "../format.js";
import { draftForm, nameInput, openDraft } from "../forms/draft.js";
import { implied, optionsForm } from "../forms/fields.js";
import { datasetOf } from "./datasets.js";

// Few users change these, so they start folded away.
const FINE_TUNING = [
  "require",
  "forbid",
  "restarts",
  "subsample_restarts",
  "seed",
  "slope_scale",
  "sigma_in",
  "sigma_out",
  "jitter",
];

export async function submitPage(page) {
  const { signal, query } = page;
  const [kinds, { items: datasets }, like] = await Promise.all([
    get("kinds", signal),
    get("datasets?limit=500", signal),
    query.has("like") && get(`jobs/${encodeURIComponent(query.get("like"))}`, signal),
  ]);
  const kindOf = (wanted) => kinds.find(({ name }) => name === wanted) ?? kinds[0];
  const draft = openDraft(
    like
      ? repeating(like, kindOf(like.kind))
      : {
          kind: query.get("kind"),
          dataset: query.get("dataset") ?? datasets[0]?.id,
          name: "",
          options: {},
        },
  );
  const { state } = draft;
  const options = h("div");

  // It may be older than those listed, or deleted.
  const wanted = await datasetOf(state.dataset, signal);
  if (wanted && !datasets.some(({ id }) => id === wanted.id)) datasets.push(wanted);
  let suggestions = suggestionsFrom(wanted);
  let form;
  const choices = [["", "No dataset"], ...datasets.map((d) => [d.id, datasetName(d)])];
  const dataset = select(choices, state.dataset, {
    onchange: () => chooseDataset().catch(showError),
  });

  /** The draft keeps the options of every kind, and each kind takes those that it has. */
  function draw() {
    const kind = kindOf(state.kind);
    const context = { suggestions, edited: draft.save, folded: FINE_TUNING };
    form = optionsForm(kind.options_schema, state.options, context);
    dataset.required = kind.needs_dataset;
    fill(options, form.element);
  }

  async function chooseDataset() {
    const id = (state.dataset = dataset.value);
    draft.save();
    const chosen = await datasetOf(id, signal);
    if (id !== dataset.value) return;
    suggestions = suggestionsFrom(chosen);
    draw();
  }

  const kindChoice = (kind) =>
    h(
      "label.choice",
      h("input", {
        type: "radio",
        name: "kind",
        checked: kind === kindOf(state.kind),
        onchange: () => ((state.kind = kind.name), draft.save(), draw()),
      }),
      h("span", h("b", kindName(kind.name)), h("small", kind.description.split("\n\n")[0])),
    );

  function send({ key }) {
    const job = { kind: kindOf(state.kind).name, name: state.name.trim(), options: form.shown() };
    return post("jobs", { ...job, dataset_id: dataset.value || null }, { key });
  }

  draw();
  const name = nameInput(draft, "optional");
  page.show(
    heading("New job"),
    draftForm(
      page,
      draft,
      { verb: "Start job", list: "jobs", send },
      card(
        null,
        h("div.fields", h("label.field", "Dataset", dataset), h("label.field", "Job name", name)),
      ),
      card(
        null,
        h(
          "fieldset",
          h("legend", h("h2", "What to find out")),
          h("div.fields", kinds.map(kindChoice)),
        ),
      ),
      card("Options", options),
    ),
  );
}

function suggestionsFrom(dataset) {
  if (!dataset) return {};
  const { variables, conditions, reagents, groups } = dataset;
  return {
    target: variables,
    untargetable: variables,
    name: reagents,
    baseline: conditions.map(({ name }) => name),
    by: Object.keys(groups),
    where: Object.entries(groups).flatMap(([name, values]) => values.map((v) => `${name}=${v}`)),
  };
}

/** The draft of a job like this one. Its kind's defaults are not carried over to another kind. */
function repeating(job, { options_schema: schema }) {
  const usual = implied(schema, job.options);
  const chosen = Object.entries(job.options).filter(
    ([name, value]) => value !== (usual[name] ?? schema.properties[name]?.default),
  );
  return {
    kind: job.kind,
    dataset: job.dataset_id,
    name: job.name,
    options: Object.fromEntries(chosen),
  };
}
