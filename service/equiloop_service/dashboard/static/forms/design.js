// The design as a table: what was done to the cells in each condition.

import { button, fill, h, newId, select } from "../dom.js";
import { fileButton } from "./drop.js";

const TYPES = {
  activity: "changes what the target does to others, as a kinase inhibitor does",
  abundance: "sets the target's level from outside, and it still varies between cells",
  mechanism: "leaves the target following its causes, in another way or from another level",
  perfect: "fixes the target whatever its causes do, as a knockout does",
};
const CONTROL = "control";
const LEAVE_OUT = "leave out";

/**
 * No condition is a control until the user says so: a forgotten row must not become one.
 * `earlier` are the rows of the editor that this one replaces; `designFile` may be absent.
 */
export function designEditor({ variables, design }, earlier, designFile) {
  const names = h(
    "datalist",
    { id: newId() },
    variables.map((value) => h("option", { value })),
  );
  const body = h("tbody");
  const controls = new WeakMap();
  const alone = new Set(design.map((row) => row.condition)).size === 1;
  let ownFile = null;

  function line({ condition, target, type }, added = false) {
    const kinds = [["", "choose…"], CONTROL, ...Object.keys(TYPES), LEAVE_OUT];
    const kind = select(kinds, type ?? (alone ? CONTROL : ""), {
      required: true,
      "aria-label": `Type in ${condition}`,
    });
    const name = h("input", {
      list: names.id,
      value: target,
      required: true,
      "aria-label": `Target in ${condition}`,
    });
    kind.onchange = () => (name.disabled = kind.value === CONTROL || kind.value === LEAVE_OUT);
    kind.onchange();
    const another = () => {
      row.after(line({ condition }, true));
      row.nextSibling.querySelector("select").focus();
    };
    const edit = added
      ? button("Remove", () => row.remove(), { "aria-label": `Remove this target of ${condition}` })
      : button("Add a target", another, { "aria-label": `Add a target to ${condition}` });
    const row = h(
      "tr",
      h("th", { scope: "row" }, condition),
      [kind, name, edit].map((c) => h("td", c)),
    );
    controls.set(row, { condition, kind, name });
    return row;
  }

  const lines = () => [...body.rows].map((row) => controls.get(row));
  const rows = () =>
    lines().map(({ condition, kind, name }) => ({
      condition,
      type: kind.value,
      target: name.disabled ? "" : name.value,
    }));

  const typed = Map.groupBy(earlier, (row) => row.condition);
  for (const [condition, found] of Map.groupBy(design, (row) => row.condition)) {
    const kept = typed.get(condition)?.some((row) => row.type) ? typed.get(condition) : found;
    body.append(...kept.map((row, index) => line(row, index > 0)));
  }

  const forAll = select([["", "choose…"], ...Object.keys(TYPES)], "", {
    onchange: () =>
      lines()
        .filter(({ name }) => name.value && !name.disabled)
        .forEach(({ kind }) => (kind.value = forAll.value)),
  });
  const titles = ["Condition", "Type", "Target", "More targets"];
  const grid = h(
    "fieldset",
    h(
      "dl.glossary",
      Object.entries(TYPES).map(([type, meaning]) => [h("dt", type), h("dd", meaning)]),
    ),
    h(
      "div.scroll",
      h(
        "table",
        h(
          "thead",
          h(
            "tr",
            titles.map((title) => h("th", title)),
          ),
        ),
        body,
      ),
    ),
    h("p", h("label", "Give every row that has a target the type ", forAll)),
  );
  const source = h("div.row");

  function use(file) {
    ownFile = file;
    grid.hidden = grid.disabled = Boolean(file);
    fill(
      source,
      file
        ? [`The design is ${file.name}.`, button("Use the table instead", () => use(null))]
        : fileButton("Use a design file instead…", use),
    );
  }

  function file() {
    if (ownFile) return ownFile;
    // With no design, the server looks for a column of conditions that the user has overlooked.
    if (alone && rows().every(({ type }) => type === CONTROL)) return null;
    const quoted = (text) => `"${text.replaceAll('"', '""')}"`;
    const text = rows()
      .filter(({ type }) => type !== LEAVE_OUT)
      .map(({ condition, target, type }) =>
        [condition, target, target && type].map(quoted).join(","),
      );
    return new File([["condition,target,type", ...text].join("\n")], "design.csv");
  }

  use(designFile);
  return { element: h("div", names, grid, source), rows, file };
}
