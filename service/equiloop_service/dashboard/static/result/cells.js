// The cells behind an edge: its effect against its cause, by what was done to either.

import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { colour, plain, plot } from "../libraries.js";

const CELLS_EACH = 400;
const MOST_CELLS = 10000; // the API's limit

/** `options` are the result's, which name the transform that was used. */
export function cellsView(options, dataset, signal) {
  const title = h("h2", "The cells behind an edge");
  const caption = h(
    "p.quiet",
    { role: "status" },
    "Choose an edge in the network, the list or the matrix.",
  );
  const area = h("div.cells");
  let latest;

  async function draw(cause, effect) {
    if (!dataset) return fill(caption, "The dataset was deleted, so its cells cannot be shown.");
    const { transform: used = "none", cofactor = 5, where = [] } = options;
    const transform = used === "counts" ? "log1p" : used; // with no allowance for depth
    const limit = Math.min(MOST_CELLS, CELLS_EACH * dataset.condition_count);
    const query = new URLSearchParams({ x: cause, y: effect, transform, cofactor, limit });
    for (const choice of where) query.append("where", choice);
    const asked = (latest = get(`datasets/${dataset.id}/cells?${query}`, signal));
    const { conditions } = await asked;
    if (asked !== latest) return;
    const axis = (name) => ({
      title: { text: plain(transform === "none" ? name : `${name} (${transform})`), standoff: 6 },
      zeroline: false,
      gridcolor: colour("pale"),
      automargin: true,
    });
    await plot(
      area,
      traces(conditions, dataset.design, cause, effect),
      {
        xaxis: axis(cause),
        yaxis: axis(effect),
        margin: { l: 10, r: 10, t: 10, b: 10 },
        showlegend: true,
        legend: {
          orientation: "h",
          y: 1,
          yanchor: "bottom",
          itemsizing: "constant",
          font: { size: 11 },
        },
      },
      signal,
    );
    if (asked !== latest) return; // a first plot can finish after a second
    fill(title, `The cells behind ${cause} → ${effect}`);
    fill(caption, "One point a cell, from a fixed sample of each condition.");
  }

  return { element: h("section.card", title, area, caption), draw };
}

function traces(conditions, design, cause, effect) {
  const on = (target) => (condition) =>
    design.some((row) => row.condition === condition.name && row.target === target);
  const control = (condition) =>
    !design.some((row) => row.condition === condition.name && row.type);
  const groups = [
    [`${cause} targeted`, on(cause), "vermilion", "triangle-up"],
    [`${effect} targeted`, on(effect), "blue", "square"],
    ["control", control, "ink", "circle"],
    ["other conditions", () => true, "rule", "circle"],
  ];
  const members = Map.groupBy(conditions, (condition) => groups.find(([, has]) => has(condition)));
  return groups
    .filter((group) => members.has(group))
    .map((group, rank) => {
      const [name, , shade, symbol] = group;
      const each = Math.ceil((3 * CELLS_EACH) / members.get(group).length);
      const pooled = (values) => members.get(group).flatMap((c) => values(c).slice(0, each));
      return {
        type: "scatter",
        mode: "markers",
        name: plain(name),
        legendrank: rank,
        x: pooled((c) => c.x),
        y: pooled((c) => c.y),
        text: pooled((c) => c.x.map(() => plain(c.name))),
        hovertemplate: "%{text}<extra></extra>",
        marker: {
          color: colour(shade),
          symbol,
          size: symbol === "triangle-up" ? 6 : 4,
          opacity: 0.55,
        },
      };
    })
    .reverse(); // the targeted cells on top
}
