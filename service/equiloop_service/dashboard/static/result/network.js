// The Network card. What it saves is what it shows.

import { blobAddress, save } from "../api.js";
import { button, fill, h } from "../dom.js";
import { count } from "../format.js";
import { asPng, figure } from "./figure.js";
import { edgeKey, graphView } from "./graph.js";
import { fan } from "./neighbourhood.js";
import { legendItem } from "./shapes.js";
import { viewControls } from "./view.js";

const APART = 12; // the bend that keeps an edge off its reverse
const AIM = { text: "a [reagent] acts on", shade: "blue", dashes: [4, 2], width: 1.4 };

/**
 * `depict(view)` gives `{edges, tally, caveats}`, where `view` has `threshold`, `around`,
 * `near(edge)` and `drawn(edges)`, which picks those in view. `buttons` save other files.
 * Call `start()` once the element is on the page.
 */
export function networkCard(page, { title, name, network, keys, depict, chooseEdge, buttons }) {
  const nodes = new Map(network.nodes.map((node) => [node.name, node]));
  const bends = new Map(network.bends.map(([cause, effect, b]) => [edgeKey({ cause, effect }), b]));
  const controls = viewControls(page, network, redraw);
  const graph = graphView({ clicked, dragged: controls.move });
  const [tally, caveats] = [h("span.quiet", { role: "status" }), h("p.quiet")];
  const legend = h("ul.legend");
  let shown;

  function redraw(isElsewhere) {
    const { threshold, around, side, strongest, reagents, moved } = controls.read();
    const near = ({ cause, effect }) =>
      !around ||
      { causes: [effect], effects: [cause], both: [cause, effect] }[side].includes(around);
    const aims = aimsOf(network, threshold, reagents).filter(near);
    const before = shown?.size;
    let eligible;
    const drawn = (edges) => {
      eligible = edges.filter((edge) => edge.probability >= threshold && near(edge));
      return strongestOf(eligible, strongest);
    };
    shown = depict({ threshold, around, near, drawn });
    if (eligible.length > strongest) {
      const all = count(eligible.length, "edge");
      shown.caveats.unshift(`Only the strongest ${strongest} of ${all} are drawn.`);
    }
    const edges = [...shown.edges, ...aims];
    const names = new Set([...network.variables, ...aims.map((aim) => aim.cause)]);
    const placed = around ? fan(around, edges, nodes) : [...names].map((name) => nodes.get(name));
    graph.draw(placed.map(movedBy(moved)), bent(edges, around), around);
    shown.size = placed.length;
    shown.keys = aims.length ? [...keys, AIM] : keys;
    if (aims.length) shown.tally += `; ${count(aims.length, "target")} of reagents`;
    fill(tally, shown.tally);
    fill(caveats, shown.caveats.join(" "));
    fill(legend, shown.keys.map(legendItem));
    if (isElsewhere || shown.size !== before) graph.fit();
  }

  /** The result's bends lead round other nodes. A neighbourhood has none in the way. */
  function bent(edges, around) {
    const drawn = new Set(edges.map(edgeKey));
    return edges.map((edge) => {
      const planned = around ? 0 : (bends.get(edgeKey(edge)) ?? APART);
      const isMutual = drawn.has(edgeKey({ cause: edge.effect, effect: edge.cause }));
      return { ...edge, bend: isMutual ? Math.max(planned, APART) : planned };
    });
  }

  function clicked({ node, edge }) {
    if (edge) edge.isAim || chooseEdge?.(edge.cause, edge.effect);
    else if (!node || network.variables.includes(node.name)) controls.centre(node?.name ?? "");
  }

  async function saveAs(type) {
    const { threshold, around, side } = controls.read();
    const focus = around && `, ${side.replace("both", "causes and effects")} of ${around}`;
    const caption = `Probability at least ${threshold.toFixed(2)}${focus}: ${shown.tally}.`;
    const picture = figure(graph.drawing, [name, caption, ...shown.caveats], shown.keys);
    const file = type === "svg" ? picture : await asPng(blobAddress(picture, page.signal));
    save(file, `network.${type}`, page.signal);
  }

  const pictureButtons = ["svg", "png"].map((type) =>
    saveButton(type.toUpperCase(), () => saveAs(type)),
  );
  graph.tools.prepend(controls.putBack);
  const element = h(
    "section.card.network",
    h(
      "div.heading",
      h("div.row", h("h2", title), tally),
      h("div.row.saves", h("span.quiet", "Save as shown"), pictureButtons, buttons),
    ),
    controls.element,
    caveats,
    graph.element,
    legend,
  );

  /** The query that makes the server draw the same. */
  const query = () =>
    new URLSearchParams(
      Object.entries({ ...controls.parameters(), layout: network.threshold }).filter(([, v]) => v),
    );
  return {
    element,
    query,
    redraw,
    start: controls.start,
    centre: controls.centre,
    mark: graph.mark,
  };
}

export const saveButton = (format, work) =>
  button(format, work, { "aria-label": `Save the network as ${format}` });

/** In their order. A result's own pictures choose the same. */
function strongestOf(edges, limit) {
  const strength = (edge) => Math.abs(edge.effect_size) * edge.probability;
  const kept = new Set(edges.toSorted((a, b) => strength(b) - strength(a)).slice(0, limit));
  return edges.filter((edge) => kept.has(edge));
}

function aimsOf({ aims }, threshold, reagents) {
  const likely = aims.filter((aim) => aim.probability >= threshold);
  const surprising = new Set(likely.filter((aim) => !aim.stated).map((aim) => aim.cause));
  return likely
    .filter((aim) => reagents === "all" || (reagents === "surprising" && surprising.has(aim.cause)))
    .map((aim) => ({ ...aim, ...AIM, isAim: true }));
}

const movedBy = (moved) => (node) => {
  const [x, y] = moved.get(node.name) ?? [node.x, node.y];
  return { ...node, x, y };
};
