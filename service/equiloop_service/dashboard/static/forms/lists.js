// Controls for options that hold several things: rows, names and graphs.

import { formData, post } from "../api.js";
import { announce, button, fill, h, select } from "../dom.js";
import { words } from "../format.js";
import { fileButton } from "./drop.js";

/** Rows that can be added and removed. `make(value)` gives a row's control. */
export function repeated(values, make, addText = "Add") {
  const rows = h("div.rows");
  const readers = new WeakMap();

  function row(value) {
    const { element, read } = make(value);
    const line = h(
      "div.row.top",
      element,
      button("Remove", () => (line.remove(), announce(rows), add.focus())),
    );
    readers.set(line, read);
    return line;
  }

  const add = button(addText, () => {
    rows.appendChild(row()).querySelector("input, select").focus();
    announce(rows);
  });
  const buttons = h("div.row", add);
  const set = (values) =>
    announce(
      fill(
        rows,
        values.map((value) => row(value)),
      ),
    );
  set(values);
  const read = () => [...rows.children].map((line) => readers.get(line)());
  return { element: h("div.grow", rows, buttons), read, set, buttons };
}

export function nameList({ name, nullable }, values, { suggestions }) {
  const offered = suggestions[name] ?? [];
  const area = h(
    "textarea",
    { rows: 3, placeholder: "one a line", "aria-label": words(name) },
    values.join("\n"),
  );
  const names = () =>
    area.value
      .split("\n")
      .map((line) => line.trim())
      .filter(Boolean);
  const pick = select(offered, null, { "aria-label": `Choice to add to ${words(name)}` });
  const add = button("Add", () => {
    area.value = [...new Set([...names(), pick.value])].join("\n");
    announce(area);
  });
  const element = h("div.grow", area, offered.length > 0 && h("div.row", pick, add));
  return { element, read: () => (nullable && !names().length ? null : names()) };
}

export function graphControl(edges, { lists }) {
  function edge(ends = []) {
    const [cause, effect] = ["cause", "effect"].map((end, index) =>
      h("input", {
        value: ends[index],
        list: lists.target?.id,
        required: true,
        placeholder: end,
        "aria-label": words(end),
      }),
    );
    return { element: h("div.row", cause, "→", effect), read: () => [cause.value, effect.value] };
  }

  const list = repeated(edges, edge, "Add an edge");
  list.buttons.append(
    fileButton("From a graph file…", async (file) =>
      list.set(await post("graphs", formData([["file", file]]))),
    ),
  );
  return list;
}
