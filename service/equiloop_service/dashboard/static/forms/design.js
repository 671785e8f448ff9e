// The design as a table: what was done to the cells in each condition. What it shows is what is
// sent. A design file only fills it in.

import { button, datalist, fill, glossary, h, headerRow, select } from "../dom.js";
import { count, words } from "../format.js";
import { COLUMNS, CONTROL, designFile, faultsOf, LEAVE_OUT, UNKNOWN } from "./design-rows.js";
import { readDesign, statedRow, takesTarget, textRow } from "./design-rows.js";
import { fileButton } from "./drop.js";

const TYPES = {
  activity: "changes what the target does to others, as a kinase inhibitor does",
  abundance: "sets the target's level from outside, and it still varies between cells",
  mechanism: "leaves the target following its causes, in another way or from another level",
  perfect: "fixes the target whatever its causes do, as a knockout does",
  [UNKNOWN]: "does something, and the data are to tell to which variables",
};
const OPTIONAL = {
  reagent: "optional: rows with one name are one reagent, which acts alike wherever it is given",
  dose: "optional: an amount, such as 0.5 or 10 nM",
  batch: "optional: the day, plate or donor of the condition's cells",
};
const SIZES = { reagent: 16, dose: 7, batch: 8 };

/** What a draft holds of a design: the conditions that the user or a file has spoken of. */
export const noDesign = () => ({ rows: [], file: null });

/**
 * Call `show({variables, suggested, usualType})` whenever the data have been read.
 * No condition is a control until the user says so: a forgotten row must not become one.
 */
export function designEditor({ state, save }, changed = () => {}) {
  const element = h("div");
  let data = { variables: [], suggested: [] };
  let groups = [];

  const conditions = () => [...new Set(data.suggested.map((row) => row.condition))];

  /** What follows from the circumstances is never stored, since those may change. */
  function typeOf(row) {
    if (row.type) return row.type;
    if (row.target) return data.usualType ?? "";
    return groups.length === 1 && groups[0].rows.length === 1 ? CONTROL : "";
  }

  function commit(...edited) {
    const names = new Set(edited.map(({ condition }) => condition));
    const others = state.design.rows.filter((row) => !names.has(row.condition));
    state.design.rows = [...others, ...edited.flatMap(({ rows }) => rows)];
    save();
  }

  function draw() {
    const { rows, file } = state.design;
    const own = Map.groupBy(rows, (row) => row.condition);
    const found = Map.groupBy(data.suggested, (row) => row.condition);
    const absent = rows.filter((row) => row.fromFile && !found.has(row.condition));
    const unlisted = file ? conditions().filter((name) => !own.has(name)) : [];
    for (const condition of unlisted) own.set(condition, [textRow({ condition, type: LEAVE_OUT })]);
    groups = [...new Set([...found.keys(), ...absent.map((row) => row.condition)])].map((name) => ({
      condition: name,
      rows: own.get(name) ?? found.get(name).map(textRow),
      isAbsent: !found.has(name),
    }));
    const names = datalist(data.variables);
    const titles = ["Condition", "Type", "Target", ...COLUMNS.slice(3).map(words), "More targets"];
    const bodies = groups.map((group) => conditionLines(group, { names, typeOf, commit }));
    const forAll = select([["", "choose…"], ...Object.keys(TYPES).filter(takesTarget)], "", {
      onchange: () => giveAll(forAll.value),
    });
    fill(
      element,
      names,
      glossary(Object.entries({ ...TYPES, ...OPTIONAL })),
      file &&
        h(
          "p.row",
          `Filled in from ${file}.`,
          unlisted.length > 0 && ` It leaves out ${count(unlisted.length, "condition")}.`,
          button("Empty the table", () => replace(noDesign())),
        ),
      h("div.scroll", h("table.design", { "aria-label": "Design" }, headerRow(titles), bodies)),
      h(
        "p.row",
        h("label", "Give every row that has a target the type ", forAll),
        fileButton("Fill in from a design file…", load),
      ),
    );
  }

  function giveAll(type) {
    const fits = (row) => row.target && takesTarget(typeOf(row));
    const edited = groups.filter(({ rows }) => rows.some(fits));
    for (const row of edited.flatMap(({ rows }) => rows).filter(fits)) row.type = type;
    commit(...edited);
    draw();
  }

  function replace(design) {
    state.design = design;
    save();
    draw();
    changed();
  }

  async function load(file) {
    const rows = await readDesign(file, conditions());
    replace({ file: file.name, rows: rows.map((row) => ({ ...statedRow(row), fromFile: true })) });
  }

  /** A design may have come before its data, and spell their conditions in another way. */
  async function show(read) {
    data = read;
    const known = new Set(conditions());
    const strange = state.design.rows.filter((row) => row.fromFile && !known.has(row.condition));
    if (strange.length) {
      const spelt = await readDesign(designFile(strange), [...known]);
      strange.forEach((row, index) => (row.condition = spelt[index].condition));
    }
    draw();
  }

  /** The rows that are sent, each with its line of the table. */
  const chosen = () =>
    groups
      .filter((group) => !isLeftOut(group))
      .flatMap(({ rows, body }) =>
        rows.map((row, index) => ({ ...row, type: typeOf(row), line: body.rows[index] })),
      );

  /** Gives what `request(file)` gives. The rows that the server refuses are marked. */
  async function sendWith(request) {
    const rows = chosen();
    if (!rows.length) throw new Error("Every condition is left out. Keep at least one.");
    for (const { line } of rows) line.classList.remove("refused");
    try {
      return await request(designFile(rows));
    } catch (error) {
      const faults = faultsOf(error).map(({ index, cause }) => ({ ...rows[index], cause }));
      for (const { line } of faults) line?.classList.add("refused");
      element.querySelector(".refused")?.scrollIntoView({ block: "center" });
      const told = ({ line, condition, cause }) =>
        line ? `Design, “${condition}”: ${cause}` : cause;
      throw new Error(faults.map(told).join("\n"));
    }
  }

  const isOneControl = () =>
    groups.length === 1 &&
    chosen().length === 1 &&
    chosen()[0].type === CONTROL &&
    !chosen()[0].batch;

  return { element, show, load, sendWith, isOneControl };
}

const isLeftOut = ({ rows }) => rows.some(({ type }) => type === LEAVE_OUT);

/** The lines of one condition, which is kept or left out as a whole. */
function conditionLines(group, { names, typeOf, commit }) {
  const { condition, rows } = group;
  const body = (group.body = h("tbody"));
  let updates;

  function line(row, index) {
    const edit = (column) => ({
      "aria-label": `${words(column)} in ${condition}`,
      oninput: ({ target }) => {
        row[column] = target.value;
        commit(group);
        updates.forEach((update) => update());
      },
    });
    const kinds = new Set([CONTROL, ...Object.keys(TYPES), LEAVE_OUT, row.type || CONTROL]);
    const type = select([["", "choose…"], ...kinds], "", { required: true, ...edit("type") });
    const box = (column, more) => h("input", { value: row[column], ...edit(column), ...more });
    const target = box("target", { list: names.id, required: true });
    const optional = Object.keys(OPTIONAL).map((column) => box(column, { size: SIZES[column] }));
    const more = index
      ? button("Remove", () => rearrange(() => rows.splice(index, 1)), {
          "aria-label": `Remove this target of ${condition}`,
        })
      : button("Add a target", () => rearrange(() => rows.push(textRow({ condition }))), {
          "aria-label": `Add a target to ${condition}`,
        });
    updates.push(() => {
      const out = isLeftOut(group);
      type.value = out ? LEAVE_OUT : typeOf(row);
      type.disabled = out && row.type !== LEAVE_OUT;
      target.disabled = !takesTarget(type.value);
      for (const input of optional) input.disabled = out;
    });
    return h(
      "tr",
      h("th", { scope: "row" }, condition, group.isAbsent && h("small", " not in the data")),
      [type, target, ...optional, more].map((control) => h("td", control)),
    );
  }

  function rearrange(change) {
    change();
    commit(group);
    draw();
    body.lastChild.querySelector("select").focus();
  }

  function draw() {
    updates = [];
    fill(body, rows.map(line));
    updates.forEach((update) => update());
  }

  draw();
  return body;
}
