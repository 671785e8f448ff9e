// A network on a canvas, with its nodes where the result's own picture has them.

import { button, h } from "../dom.js";
import { colour, FONT } from "../libraries.js";

const SCALE = 1.4; // pixels to a point of the picture

export const edgeKey = ({ cause, effect }) => JSON.stringify([cause, effect]);

/**
 * `network` is that of overview.json. Call `start()` once the library is loaded and the element
 * is on the page.
 * `draw(edges)` takes `{cause, effect, probability, sign, colour, dashes}` for each edge.
 */
export function graphView(network, signal, { chooseEdge, chooseVariable } = {}) {
  const { variables, positions } = network;
  const number = new Map(variables.map((name, index) => [name, index]));
  const bends = new Map(
    network.bends.map(([cause, effect, bend]) => [edgeKey({ cause, effect }), bend]),
  );
  const canvas = h("div.canvas", {
    role: "group",
    "aria-label":
      "The network. Arrow keys move it, plus and minus zoom. The edge list has the same edges.",
  });
  let graph, nodes, lines;

  const fit = (names = []) =>
    graph.fit({ nodes: names.map((name) => number.get(name)), maxZoomLevel: 1.25 });
  const zoom = (factor) => () => graph.moveTo({ scale: graph.getScale() * factor });
  const tools = h(
    "div.tools",
    button("+", zoom(1.3), { "aria-label": "Zoom in" }),
    button("−", zoom(1 / 1.3), { "aria-label": "Zoom out" }),
    button("Fit", () => fit()),
  );
  const element = h("div.graph", canvas, tools);
  // The wheel scrolls the page, and zooms only with Ctrl, which is also what a pinch sends.
  element.addEventListener("wheel", (event) => event.ctrlKey || event.stopPropagation(), true);

  function start() {
    const { vis } = window;
    nodes = new vis.DataSet(
      positions.map(([x, y], id) => ({ id, label: variables[id], x: x * SCALE, y: y * SCALE })),
    );
    lines = new vis.DataSet();
    const marked = { background: "#dcecf7", border: colour("blue") };
    graph = new vis.Network(
      canvas,
      { nodes, edges: lines },
      {
        physics: false,
        layout: { improvedLayout: false },
        interaction: {
          hover: true,
          selectConnectedEdges: false,
          keyboard: { enabled: true, bindToWindow: false, autoFocus: false },
        },
        nodes: {
          shape: "box",
          shapeProperties: { borderRadius: 13 },
          margin: { top: 6, bottom: 6, left: 11, right: 11 },
          font: { face: FONT, size: 15, color: colour("ink") },
          labelHighlightBold: false,
          scaling: { label: { drawThreshold: 2 } },
          color: {
            background: colour("pale"),
            border: colour("muted"),
            highlight: marked,
            hover: marked,
          },
        },
        edges: {
          arrowStrikethrough: false,
          endPointOffset: { to: -4 },
          selectionWidth: 1.5,
          hoverWidth: 1,
        },
      },
    );
    graph.on("click", ({ nodes: [node], edges: [edge] }) => {
      if (edge) chooseEdge?.(...JSON.parse(edge));
      else chooseVariable?.(variables[node] ?? "");
    });
    signal.addEventListener("abort", () => graph.destroy());
  }

  function line(edge, keys) {
    const [from, to] = [edge.cause, edge.effect].map((name) => number.get(name));
    const mutual = keys.has(edgeKey({ cause: edge.effect, effect: edge.cause }));
    const planned = bends.get(edgeKey(edge)) ?? 14;
    const bend = mutual ? Math.max(planned, 10) : planned;
    const length = Math.hypot(...positions[from].map((value, axis) => value - positions[to][axis]));
    const width = SCALE * (0.4 + 2.4 * edge.probability ** 2);
    return {
      id: edgeKey(edge),
      from,
      to,
      width,
      dashes: edge.dashes ?? false,
      color: { color: edge.colour, highlight: colour("blue"), hover: colour("blue") },
      arrows: { to: { enabled: true, scaleFactor: 0.3, ...head(edge, width) } },
      smooth: {
        enabled: bend !== 0,
        type: bend > 0 ? "curvedCW" : "curvedCCW",
        roundness: Math.min(0.6, Math.abs(bend) / (0.42 * length)),
      },
    };
  }

  function draw(edges) {
    const keys = new Set(edges.map(edgeKey));
    const linked = new Set(edges.flatMap(({ cause, effect }) => [cause, effect]));
    lines.clear();
    lines.add(edges.map((edge) => line(edge, keys)));
    nodes.update(
      variables.map((name, id) => {
        const faint = !linked.has(name);
        return { id, opacity: faint ? 0.35 : 1, font: { color: colour(faint ? "muted" : "ink") } };
      }),
    );
  }

  const mark = (edge) => graph.selectEdges(lines.get(edgeKey(edge)) ? [edgeKey(edge)] : []);
  return { element, start, draw, fit, mark };
}

/** The library's own bar floats clear of its line, so ours is a small picture with a stem. */
function head({ sign, colour }, width) {
  if (sign >= 0) return { type: sign ? "arrow" : "circle" };
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" width="72" height="72" viewBox="0 0 18 18" stroke="${colour}">
    <path d="M0 4h18" stroke-width="3.5"/><path d="M9 4v14" stroke-width="${width.toFixed(1)}"/></svg>`;
  return {
    type: "image",
    src: `data:image/svg+xml,${encodeURIComponent(svg)}`,
    imageWidth: 18,
    imageHeight: 18,
  };
}

/** A labelled slider from 0.05 to 1. */
export function thresholdSlider(value, changed) {
  const input = h("input", { type: "range", min: 0.05, max: 1, step: 0.01, value });
  const shown = h("b", value.toFixed(2));
  input.oninput = () => {
    shown.textContent = input.valueAsNumber.toFixed(2);
    changed();
  };
  return {
    element: h("label.row", "Probability at least", input, shown),
    read: () => input.valueAsNumber,
  };
}

/** `keys` maps each text to the classes of its sample line. */
export const legend = (keys) =>
  h(
    "ul.legend",
    Object.entries(keys).map(([text, classes]) => h("li", h("i", { class: classes }), text)),
  );
