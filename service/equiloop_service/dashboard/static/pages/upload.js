// A new dataset: drop files, see what they hold, fill in the design.

import { formData, getJson, post } from "../api.js";
import { button, card, chips, fill, h, heading, showError } from "../dom.js";
import { count } from "../format.js";
import { UNKNOWN } from "../forms/design-rows.js";
import { designEditor, noDesign } from "../forms/design.js";
import { draftForm, nameInput, openDraft } from "../forms/draft.js";
import { dropZone } from "../forms/drop.js";
import { optionsForm } from "../forms/fields.js";

export async function uploadPage(page) {
  const schema = await getJson("dashboard/reading-options.json", page.signal);
  const draft = openDraft({ files: [], reading: {}, design: noDesign(), name: "" });
  const { state } = draft;
  const reading = optionsForm(schema, state.reading, { edited: draft.save });
  const editor = designEditor(draft, arrange);
  const zone = dropZone(draft, {
    changed: read,
    gotDesign: (file) => inTurn(() => editor.load(file)),
  });
  const name = nameInput(draft);
  const working = h("p.row", { hidden: true }, "Reading…", h("progress", { max: 1 }));
  const waiting = h("p.quiet");
  const variables = h("div");
  const table = h("fieldset", editor.element);
  const instead = h("p");
  const rest = h(
    "div.stack",
    card("2. Design", variables, table, instead),
    card("3. Save", h("div.fields", h("label.field", "Dataset name", name))),
  );
  let found = null; // what the files hold, and for which `source()` that was
  let queue = Promise.resolve();
  let inspection = new AbortController();

  const source = () => JSON.stringify([state.files, reading.changed()]);
  const inTurn = (work) => (queue = queue.then(work).catch(showError));

  async function fields() {
    const options = Object.entries(reading.changed()).flatMap(([option, value]) =>
      [value].flat().map((v) => [option, typeof v === "object" ? JSON.stringify(v) : v]),
    );
    return [...(await zone.fields()), ...options];
  }

  /** Why no table is sent, if none is. */
  function otherDesign() {
    if (state.design.file) return null;
    if (state.files.some(({ name }) => /\.equiloop$/i.test(name))) {
      return "A saved study has its design already. You can mend it once it is stored.";
    }
    if (found?.usualType && !state.design.rows.length && !state.wantsTable) {
      const showTable = () => ((state.wantsTable = true), draft.save(), arrange());
      return [
        `Each condition's name gives its targets, with the type ${found.usualType}. `,
        button("Use a table instead", showTable),
      ];
    }
    return null;
  }

  function arrange() {
    const [first, ...others] = state.files;
    const more = others.length ? ` and ${count(others.length, "more file")}` : "";
    name.placeholder = first ? first.name.slice(0, 150) + more : "";
    rest.hidden = !found;
    table.hidden = table.disabled = !found || Boolean(otherDesign());
    fill(instead, otherDesign());
    fill(waiting, !found && state.design.file && `The design is from ${state.design.file}.`);
  }

  function read() {
    inspection.abort();
    const signal = AbortSignal.any([page.signal, (inspection = new AbortController()).signal]);
    const progress = (share) => (working.lastChild.value = share);
    return inTurn(async () => {
      working.hidden = !state.files.length;
      found = null;
      try {
        if (!state.files.length) return;
        const asked = { source: source(), options: reading.changed() };
        const held = await post("datasets/inspect", formData(await fields()), { signal, progress });
        // Guides in counts have a type unasked.
        const usualType =
          asked.options.intervention_type ?? held.design.find((row) => row.target)?.type;
        await editor.show({
          variables: held.variables,
          suggested: held.design.map(suggestion),
          usualType,
        });
        const conditions = count(new Set(held.design.map((row) => row.condition)).size, "condition");
        const title = `${conditions} and ${count(held.variables.length, "variable")} found:`;
        fill(variables, h("p.quiet", title), chips(held.variables));
        found = { ...asked, usualType };
      } finally {
        working.hidden = true;
        if (!signal.aborted) arrange();
      }
    });
  }

  function readAgain() {
    showError(null);
    if (reading.isValid()) read();
  }

  /** The table must be that of the files and options that are sent. */
  async function ready() {
    if (!state.files.length) throw new Error("Drop the files with the cells first.");
    await queue;
    if (found?.source !== source()) await read();
    return found?.source === source();
  }

  async function send(settings) {
    const common = [...(await fields()), ["name", state.name.trim() || name.placeholder]];
    const request = (...more) => post("datasets", formData([...common, ...more]), settings);
    // With no design, the server looks for a column of conditions that the user has overlooked.
    if (otherDesign() || (editor.isOneControl() && !state.design.file && !found.usualType)) {
      return request();
    }
    return editor.sendWith((file) => request(["design", file]));
  }

  function onkeydown(event) {
    if (event.key !== "Enter" || !event.target.matches("input, select")) return;
    event.preventDefault();
    readAgain();
  }

  const how = h(
    "details",
    { onkeydown, open: Object.keys(reading.changed()).length > 0 },
    h("summary", "How to read them"),
    reading.element,
    button("Read again", readAgain),
  );
  // This one decides whether there is a table at all.
  how.onchange = () => {
    if (found?.options.intervention_type !== reading.changed().intervention_type) readAgain();
  };
  arrange();
  page.show(
    heading(
      "Upload data",
      "One file for each condition, or one table with a column that names the condition.",
    ),
    draftForm(
      page,
      draft,
      { verb: "Upload and check", list: "datasets", ready, send },
      card("1. Files", zone.element, working, waiting, how),
      rest,
    ),
  );
  read();
}

/** A name may tell a target, or one that was not measured. Any other is for the user to settle. */
const suggestion = ({ condition, target, reagent }) =>
  reagent && !target ? { condition, reagent, type: UNKNOWN } : { condition, target };
