// The labelled matrix of edge probabilities. Row causes column.

import { h } from "../dom.js";
import { probability } from "../format.js";
import { colour, plain, plot } from "../libraries.js";

const SHADES = [
  [0, "#f7fafc"],
  [0.33, "#7db9de"],
  [0.67, "#0072b2"],
  [1, "#08306b"],
];

/** A larger matrix takes seconds to draw, and nobody could read it. */
export const fitsMatrix = (variables) => variables.length <= 200;

/** `choose(cause, effect)` is called for a clicked entry. */
export function matrixView(signal, choose) {
  const element = h("div.matrix", {
    role: "group",
    "aria-label":
      "Matrix of edge probabilities, row causes column. The edge list has the same numbers.",
  });

  /** `labels` may stand for the variables' names along the axes. */
  async function draw({ variables, probabilities }, labels = variables) {
    const size = variables.length;
    const names = variables.map(plain);
    const room = 56 + 7 * Math.min(32, Math.max(...variables.map((name) => name.length)));
    const free = Math.max(document.querySelector("main").clientWidth, 700) - room - 190;
    const cell = Math.max(Math.min(40, free / size), 2);
    const z = probabilities.map((row, i) => row.map((p, j) => (i === j ? null : p)));
    const heatmap = {
      type: "heatmap",
      z,
      zmin: 0,
      zmax: 1,
      colorscale: SHADES,
      hoverongaps: false,
      xgap: +(cell > 15),
      ygap: +(cell > 15),
      text: z.map((row) => row.map((p) => (cell >= 30 && p >= 0.1 ? probability(p) : ""))),
      texttemplate: cell >= 30 ? "%{text}" : "",
      textfont: { size: 11 },
      customdata: z.map((row, i) =>
        row.map((p, j) => `${names[i]} → ${names[j]}: ${probability(p)}`),
      ),
      hovertemplate: "%{customdata}<extra></extra>",
      colorbar: {
        title: { text: "probability", side: "right" },
        thickness: 12,
        outlinewidth: 0,
        lenmode: "pixels",
        len: Math.min(180, size * cell),
        y: 1,
        yanchor: "top",
      },
    };
    const diagonal = patches(
      names.map((_, i) => [i, i, i]),
      { fillcolor: "#dbe0e6", showlegend: false },
    );
    const hatched = patches(unidentifiedRuns(probabilities), {
      name: "unidentified",
      fillpattern: {
        shape: "/",
        size: 6,
        solidity: 0.2,
        fgcolor: colour("muted"),
        bgcolor: "white",
      },
    });
    const axis = (title) => ({
      title: { text: title, standoff: 12, font: { color: colour("muted") } },
      tickvals: names.map((_, i) => i),
      ticktext: labels.slice(0, size).map(plain),
      ticks: "",
      ticklabelstandoff: 4,
      automargin: true,
      tickfont: { size: Math.max(8, Math.min(12, cell - 2)) },
      ticklabelstep: Math.ceil(9 / cell),
      showgrid: false,
      zeroline: false,
      showspikes: cell < 20,
      spikethickness: 1,
      spikecolor: colour("muted"),
    });
    element.style.width = `${size * cell + room + 100}px`;
    element.style.height = `${size * cell + room + 40}px`;
    const first = !element.data;
    await plot(
      element,
      [heatmap, diagonal, hatched],
      {
        xaxis: {
          ...axis("effect (column)"),
          side: "top",
          tickangle: -90,
          range: [-0.5, size - 0.5],
        },
        yaxis: { ...axis("cause (row)"), range: [size - 0.5, -0.5] },
        margin: { l: room, t: room, r: 100, b: 40 },
        legend: {
          orientation: "h",
          y: 0,
          yanchor: "top",
          itemclick: false,
          itemdoubleclick: false,
        },
        showlegend: hatched.x.length > 0,
        uirevision: "keep the zoom",
      },
      signal,
    );
    if (first && choose) {
      element.on("plotly_click", ({ points: [{ x, y }] }) => choose(variables[y], variables[x]));
    }
  }

  return { element, draw };
}

/** Stretches of unidentified entries, each as [row, first column, last column]. */
function unidentifiedRuns(probabilities) {
  const runs = [];
  probabilities.forEach((row, i) =>
    row.forEach((p, j) => {
      if (p != null || i === j) return;
      const last = runs.at(-1);
      if (last?.[0] === i && last[2] === j - 1) last[2] = j;
      else runs.push([i, j, j]);
    }),
  );
  return runs;
}

const patches = (runs, style) => ({
  type: "scatter",
  mode: "none",
  fill: "toself",
  hoverinfo: "skip",
  ...style,
  x: runs.flatMap(([, first, last]) => [first - 0.5, last + 0.5, last + 0.5, first - 0.5, null]),
  y: runs.flatMap(([row]) => [row - 0.5, row - 0.5, row + 0.5, row + 0.5, null]),
});
