// A new job of any kind. With `?like=JOB` the form starts from that job's options.

import { get, post } from "../api.js";
import { action, card, fill, h, heading, select, showError } from "../dom.js";
import { datasetName, kindName } from "../format.js";
import { optionsForm } from "../forms/fields.js";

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

export async function submitPage({ show, signal, query }) {
  const [kinds, { items: datasets }, like] = await Promise.all([
    get("kinds", signal),
    get("datasets?limit=500", signal),
    query.has("like") && get(`jobs/${encodeURIComponent(query.get("like"))}`, signal),
  ]);
  let kind = kinds.find(({ name }) => name === (like ? like.kind : query.get("kind"))) ?? kinds[0];
  let form;

  const name = h("input", { maxlength: 200, placeholder: "optional" });
  const choices = [["", "No dataset"], ...datasets.map((d) => [d.id, datasetName(d)])];
  const chosen = like ? like.dataset_id : (query.get("dataset") ?? datasets[0]?.id);
  const dataset = select(choices, chosen, { onchange: () => rebuild().catch(showError) });
  const options = h("div");
  const context = { variables: [] };

  /** What the user changed is carried over to the next kind, where that has the same option. */
  function build(values = form.changed()) {
    form = optionsForm(kind.options_schema, values, context, FINE_TUNING);
    dataset.required = kind.needs_dataset;
    fill(options, form.element);
  }

  async function rebuild(values) {
    const id = dataset.value;
    const variables = id ? (await get(`datasets/${id}`, signal)).variables : [];
    if (id !== dataset.value) return;
    context.variables = variables;
    build(values);
  }

  const kindChoice = (choice) =>
    h(
      "label.choice",
      h("input", {
        type: "radio",
        name: "kind",
        checked: choice === kind,
        onchange: () => ((kind = choice), build()),
      }),
      h("span", h("b", kindName(choice.name)), h("small", choice.description.split("\n\n")[0])),
    );

  const onsubmit = action(async () => {
    const submission = { kind: kind.name, name: name.value, options: form.changed() };
    const job = await post("jobs", { ...submission, dataset_id: dataset.value || null });
    location.hash = `/jobs/${job.id}`;
  });

  await rebuild(like ? like.options : {});
  show(
    heading("New job"),
    h(
      "form.stack",
      { onsubmit },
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
      h("div.row", h("button.primary", "Start job")),
    ),
  );
}
