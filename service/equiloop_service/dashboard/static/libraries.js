// Plotly, fetched from the service when a page first needs it, and the look that drawings share.

import { patiently, Unreachable } from "./api.js";
import { h } from "./dom.js";

let loading;

const load = () =>
  (loading ??= new Promise((resolve, reject) => {
    const onerror = () => ((loading = null), reject(new Unreachable()));
    document.head.append(
      h("script", { src: "dashboard/libraries/plotly.js", onload: resolve, onerror }),
    );
  }));

const colours = {};

/** One of the colours of style.css. */
export const colour = (name) =>
  (colours[name] ??= getComputedStyle(document.body).getPropertyValue(`--${name}`).trim());

export const FONT = "system-ui, sans-serif";

/** Plotly reads its labels as markup. */
export const plain = (name) => name.replaceAll("&", "&amp;").replaceAll("<", "&lt;");

/** Draw or redraw a plot. It is taken down when `signal` says that the page was left. */
export async function plot(element, traces, layout, signal) {
  await patiently(load, signal);
  signal.throwIfAborted();
  if (!element.data) signal.addEventListener("abort", () => window.Plotly.purge(element));
  const font = { family: FONT, size: 12, color: colour("ink") };
  // Listing the buttons keeps out any that would send the data elsewhere.
  const modeBarButtons = [["toImage", "zoom2d", "pan2d", "resetScale2d"]];
  const toImageButtonOptions = { format: "svg", filename: "equiloop" };
  const config = { responsive: true, displaylogo: false, modeBarButtons, toImageButtonOptions };
  await window.Plotly.react(element, traces, { font, ...layout }, config);
}
