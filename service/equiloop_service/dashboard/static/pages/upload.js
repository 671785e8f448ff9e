// A new dataset: drop files, see what they hold, fill in the design.

import { post } from "../api.js";
import { action, button, card, fill, h, heading } from "../dom.js";
import { count } from "../format.js";
import { designEditor } from "../forms/design.js";
import { dropZone } from "../forms/drop.js";
import { optionsForm } from "../forms/fields.js";

export async function uploadPage({ show, signal }) {
  const schema = await (await fetch("dashboard/reading-options.json", { signal })).json();
  const reading = optionsForm(schema, {}, { variables: [] });
  const name = h("input", { maxlength: 200 });
  const rest = h("div.stack", { hidden: true });
  const designBox = h("fieldset");
  const byNames = h(
    "p",
    { hidden: true },
    "Each condition's name gives its targets, as you set an intervention type.",
  );
  let editor = null;
  let latest = null;

  const isDesign = (file) => /^design\.\w+$/i.test(file.name);
  const dataFiles = () => zone.files().filter((file) => !isDesign(file));

  function upload() {
    const body = new FormData();
    for (const file of dataFiles()) body.append("files", file, file.name);
    for (const [option, value] of Object.entries(reading.changed())) {
      for (const item of [value].flat()) {
        body.append(option, typeof item === "object" ? JSON.stringify(item) : item);
      }
    }
    return body;
  }

  /** The table keeps what was typed for conditions that are still there. */
  async function inspect() {
    rest.hidden = true;
    latest = null;
    if (!dataFiles().length) return;
    const asked = (latest = post("datasets/inspect", upload()));
    const found = await asked;
    if (asked !== latest) return;
    editor = designEditor(found, editor?.rows() ?? [], zone.files().find(isDesign));
    fill(
      designBox,
      h("p.quiet", `${count(found.variables.length, "variable")} found:`),
      h(
        "ul.chips",
        found.variables.map((variable) => h("li", variable)),
      ),
      editor.element,
    );
    const [first, ...others] = dataFiles();
    const more = others.length ? ` and ${count(others.length, "more file")}` : "";
    name.placeholder = first.name.slice(0, 150) + more;
    rest.hidden = false;
  }

  reading.element.onchange = () => {
    designBox.hidden = designBox.disabled = Boolean(reading.changed().intervention_type);
    byNames.hidden = !designBox.hidden;
  };
  const zone = dropZone(inspect);
  const onsubmit = action(async () => {
    const body = upload();
    const design = !designBox.disabled && editor.file();
    if (design) body.append("design", design, design.name);
    body.append("name", name.value || name.placeholder);
    location.hash = `/datasets/${(await post("datasets", body)).id}`;
  });

  fill(
    rest,
    card("2. Design", designBox, byNames),
    card("3. Save", h("div.fields", h("label.field", "Dataset name", name))),
    h("div.row", h("button.primary", "Upload and check")),
  );
  show(
    heading(
      "Upload data",
      "One file for each condition, or one table with a column that names the condition.",
    ),
    h(
      "form.stack",
      { onsubmit },
      card(
        "1. Files",
        zone.element,
        h(
          "details",
          h("summary", "How to read them"),
          reading.element,
          button("Read again", inspect),
        ),
      ),
      rest,
    ),
  );
}
