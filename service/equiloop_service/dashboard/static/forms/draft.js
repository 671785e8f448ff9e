// What the user has put into a form. The form is drawn from it, and the tab keeps it under the
// form's address, so it survives a redraw, a reload and Back.

import { action, button, h, showNotice } from "../dom.js";
import { parse } from "../json.js";
import { markFields } from "./fields.js";
import { forgetFiles, randomId } from "./shelf.js";

const PREFIX = "equiloop-draft ";
const beingSent = new Set();

/** Change `state` in place, then call `save()`. Its `files`, if any, are on the shelf. */
export function openDraft(blank) {
  const place = PREFIX + location.hash;
  const stored = () => parse(sessionStorage.getItem(place) ?? "null");
  const resumed = Boolean(stored()) && !beingSent.has(stored().key);
  const state = resumed ? stored() : { ...blank, key: randomId() };

  function store() {
    try {
      sessionStorage.setItem(place, JSON.stringify(state));
    } catch {
      sessionStorage.removeItem(place);
      showNotice("The browser has no room for this form, so a reload would empty it.");
    }
  }

  function save() {
    state.key = randomId();
    store();
  }

  function discard() {
    const other = stored();
    if (other?.key === state.key) sessionStorage.removeItem(place);
    // Another visit to the form may have carried this draft on.
    const inUse = other?.key === state.key ? [] : (other?.files ?? []).map(({ id }) => id);
    forgetFiles((id) => state.files?.some((file) => file.id === id) && !inUse.includes(id));
  }

  /** `request(key)` gets the same key until the draft changes, so a second try is safe. */
  async function send(request) {
    const { key } = state;
    store();
    beingSent.add(key);
    try {
      const made = await request(key);
      discard();
      return made;
    } finally {
      beingSent.delete(key);
    }
  }

  return { state, resumed, save, discard, send };
}

export function forgetDrafts() {
  for (const place of Object.keys(sessionStorage)) {
    if (place.startsWith(PREFIX)) sessionStorage.removeItem(place);
  }
  forgetFiles(() => true);
}

/** A box for the draft's `name`. */
export function nameInput({ state, save }, placeholder) {
  const oninput = ({ target }) => ((state.name = target.value), save());
  return h("input", { maxlength: 200, value: state.name, placeholder, oninput });
}

/**
 * A form that makes one of the `list` "jobs" or "datasets", and then opens it.
 * `ready()` is awaited first, and may say no. `send({key, progress})` makes the request.
 */
export function draftForm(page, draft, { verb, list, ready = () => true, send }, ...content) {
  const bar = h("progress", { max: 1, hidden: true, "aria-label": "Upload" });
  const fields = h("fieldset.stack", content);
  const startOver = button("Start over", () => (draft.discard(), page.reopen()));

  function progress(share) {
    if (share < 1) bar.value = share;
    else bar.removeAttribute("value"); // the server is reading
  }

  const onsubmit = action(async () => {
    if (!(await ready()) || !form.reportValidity()) return;
    fields.inert = startOver.disabled = true;
    markFields(form, "");
    bar.value = 0;
    bar.hidden = list === "jobs";
    try {
      const made = await draft.send((key) => send({ key, progress }));
      const href = `#/${list}/${made.id}`;
      if (!page.signal.aborted) location.hash = href;
      else showNotice("Stored: ", h("a", { href }, made.name || made.id));
    } catch (error) {
      markFields(form, error.message);
      throw page.signal.aborted ? new Error(`“${verb}” has failed. ${error.message}`) : error;
    } finally {
      fields.inert = startOver.disabled = false;
      bar.hidden = true;
    }
  });
  const form = h(
    "form.stack",
    { onsubmit, novalidate: true }, // until `ready()`, the fields may be about to change
    draft.resumed && h("p.quiet", "The form is as you left it."),
    fields,
    h("div.row", h("button.primary", verb), startOver, bar),
  );
  return form;
}
