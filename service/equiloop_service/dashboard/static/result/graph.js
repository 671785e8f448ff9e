// A drawing of a network that can be moved, zoomed, clicked and rearranged.

import { button, h } from "../dom.js";
import { FONT } from "../libraries.js";
import { routes } from "./routes.js";
import { edgeShape, nodeShape, svg } from "./shapes.js";

const MOST_ZOOM = 1.75; // pixels to a point, after a fit
const ZOOM_STEP = 1.3;
const FARTHEST = 20000;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export const edgeKey = ({ cause, effect }) => JSON.stringify([cause, effect]);

/**
 * `clicked({node, edge})` has neither for the background. `dragged(name, [x, y], isOver)` should
 * lead to a redraw. `drawing` holds all that is drawn.
 */
export function graphView({ clicked, dragged }) {
  const drawing = svg("g", { "font-family": FONT });
  const frame = svg(
    "svg",
    {
      class: "canvas",
      tabindex: 0,
      role: "img",
      "aria-label":
        "The network. Arrow keys move it, plus and minus zoom. The edge list has the same edges.",
    },
    drawing,
  );
  const meanings = new WeakMap();
  let box, marked, grip;

  function look(x, y, width, height) {
    box = { x, y, width, height };
    frame.setAttribute("viewBox", [x - width / 2, y - height / 2, width, height].join(" "));
  }

  function fit() {
    const { x, y, width, height } = drawing.getBBox();
    const room = (size, pixels) => Math.max(size + 30, pixels / MOST_ZOOM);
    const { clientWidth, clientHeight } = element;
    look(x + width / 2, y + height / 2, room(width, clientWidth), room(height, clientHeight));
  }

  const pan = (x, y) => look(box.x + x, box.y + y, box.width, box.height);

  function zoom(factor, { x, y } = box) {
    look(
      x + (box.x - x) / factor,
      y + (box.y - y) / factor,
      box.width / factor,
      box.height / factor,
    );
  }

  const pointOf = ({ clientX, clientY }) =>
    new DOMPoint(clientX, clientY).matrixTransform(frame.getScreenCTM().inverse());

  frame.onpointerdown = (event) => {
    if (event.button) return;
    frame.setPointerCapture(event.pointerId);
    grip = { ...meanings.get(event.target.parentNode), event, point: pointOf(event) };
  };
  frame.onpointermove = (event) => {
    if (!grip) return;
    grip.isDrag ||= Math.hypot(event.x - grip.event.x, event.y - grip.event.y) > 3;
    if (grip.isDrag) drag(event, false);
  };
  frame.onpointerup = (event) => {
    if (grip) grip.isDrag ? drag(event, true) : clicked(grip);
  };
  frame.onlostpointercapture = () => (grip = null);

  function drag(event, isOver) {
    const [now, { node, point }] = [pointOf(event), grip];
    if (!node) return pan(point.x - now.x, point.y - now.y);
    const place = ["x", "y"].map((axis) => Math.round(node[axis] + now[axis] - point[axis]));
    dragged(
      node.name,
      place.map((value) => Math.max(-FARTHEST, Math.min(FARTHEST, value))),
      isOver,
    );
  }

  // The wheel scrolls the page, and zooms only with Ctrl, which is also what a pinch sends.
  frame.onwheel = (event) => {
    if (!event.ctrlKey) return;
    event.preventDefault();
    zoom(ZOOM_STEP ** Math.max(-1, Math.min(1, -event.deltaY / 40)), pointOf(event));
  };
  frame.onkeydown = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key in ARROWS) pan(...ARROWS[event.key].map((way) => (way * box.height) / 10));
    else if (["+", "-"].includes(event.key)) zoom(event.key === "+" ? ZOOM_STEP : 1 / ZOOM_STEP);
    else return;
    event.preventDefault();
  };

  /** Nodes are `{name, label, x, y, width}`. Edges have a `bend`, the most probable first. */
  function draw(nodes, edges, chosen) {
    const named = new Map(nodes.map((node) => [node.name, node]));
    const linked = new Set(edges.flatMap(({ cause, effect }) => [cause, effect]));
    const meaning = (shape, what) => (meanings.set(shape, what), shape);
    const lines = routes(edges, named, named.get(chosen)).flatMap((route, index) =>
      route ? meaning(edgeShape(edges[index], route), { edge: edges[index] }) : [],
    );
    const pills = nodes.map((node) => {
      const state = { isChosen: node.name === chosen, isLinked: linked.has(node.name) };
      return meaning(nodeShape(node, state), { node });
    });
    drawing.replaceChildren(...lines.reverse(), ...pills);
    mark(marked);
  }

  function mark(edge) {
    marked = edge;
    for (const shape of edge ? drawing.querySelectorAll(".edge") : []) {
      shape.toggleAttribute("data-marked", edgeKey(meanings.get(shape).edge) === edgeKey(edge));
    }
  }

  const tools = h(
    "div.tools",
    button("+", () => zoom(ZOOM_STEP), { "aria-label": "Zoom in" }),
    button("−", () => zoom(1 / ZOOM_STEP), { "aria-label": "Zoom out" }),
    button("Fit", fit),
  );
  const element = h("div.graph", frame, tools);
  return { element, tools, drawing, draw, fit, mark };
}
