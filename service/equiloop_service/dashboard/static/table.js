// A table that sorts by any column and shows long lists a page at a time.

import { button, fill, h } from "./dom.js";
import { byName, probability, text, words } from "./format.js";

const PAGE = 100;

/**
 * A column is a key of the rows, or `{key, title, show(row)}`.
 * Returns the element, and `update(rows)` to show other rows in the same order.
 */
export function table(name, columns, rows) {
  columns = columns.map((column) => (typeof column === "string" ? { key: column } : column));
  const numeric = columns.map(({ key }) => rows.some((row) => typeof row[key] === "number"));
  const align = (index) => ({ class: numeric[index] && "number" });
  const body = h("tbody");
  const more = button("Show more", () => draw(body.rows.length + PAGE));
  let order = null;

  const headers = columns.map(({ key, title = words(key) }, index) => {
    const sort = () => {
      const descending = order?.key === key ? !order.descending : numeric[index];
      order = { key, descending };
      headers.forEach((header) => (header.ariaSort = null));
      headers[index].ariaSort = descending ? "descending" : "ascending";
      draw();
    };
    return h("th", { scope: "col", ...align(index) }, button(title, sort));
  });

  function draw(limit = PAGE) {
    const sorted = order ? rows.toSorted(comparing(order)) : rows;
    const cells = (row) =>
      columns.map(({ key, show }, i) => h("td", align(i), show ? show(row) : cell(key, row[key])));
    fill(
      body,
      sorted.slice(0, limit).map((row) => h("tr", cells(row))),
    );
    more.hidden = rows.length <= limit;
  }

  function update(others) {
    rows = others;
    draw();
  }

  draw();
  const grid = h("table", { "aria-label": name }, h("thead", h("tr", headers)), body);
  return { element: h("div.scroll", grid, more), update };
}

const cell = (key, value) => (/(^|_)probability$/.test(key) ? probability : text)(value);

/** Missing values come last in either direction. */
function comparing({ key, descending }) {
  return ({ [key]: a }, { [key]: b }) => {
    if (a == null || b == null) return (a == null) - (b == null);
    return (descending ? -1 : 1) * (typeof a === "string" ? byName(a, b) : a - b);
  };
}

/** The rows of a table that is stored column by column. */
export const rowsOf = (names, values) =>
  (values[0] ?? []).map((_, row) => Object.fromEntries(names.map((n, i) => [n, values[i][row]])));
