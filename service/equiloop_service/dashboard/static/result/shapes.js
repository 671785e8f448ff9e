// The parts of a network's picture, as SVG. Lengths are in points, as in a result's own picture.

import { h } from "../dom.js";
import { colour } from "../libraries.js";

export const NODE_HEIGHT = 20;
const HEADS = { 1: "M0 0l-9 4v-8z", [-1]: "M0 -6v12h-2.5v-12z" };
const RING = "M0 0a3 3 0 0 0 -6 0a3 3 0 0 0 6 0";
const HEAD_LENGTHS = { 1: 8, [-1]: 2, 0: 6 };

export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value != null) element.setAttribute(name, value.toFixed ? +value.toFixed(2) : value);
  }
  const legal = (text) => text.replace(/[\p{Cc}\p{Cs}\ufffe\uffff]/gu, "\ufffd");
  for (const child of children.flat()) {
    element.append(typeof child === "string" ? legal(child) : child);
  }
  return element;
}

export const words = (text, attributes) =>
  svg("text", { dy: "0.35em", fill: colour("ink"), ...attributes }, text);

/** A line from `a` that is drawn towards `via`, and has its sign at `b`. */
function stroke([a, via, b], { width, shade = "ink", dashes, sign }) {
  const at = ({ x, y }) => `${x.toFixed(1)} ${y.toFixed(1)}`;
  const angle = Math.atan2(b.y - via.y, b.x - via.x);
  const short = HEAD_LENGTHS[sign] ?? 0;
  const end = { x: b.x - short * Math.cos(angle), y: b.y - short * Math.sin(angle) };
  const line = svg("path", {
    d: `M${at(a)}Q${at(via)} ${at(end)}`,
    fill: "none",
    stroke: colour(shade),
    "stroke-width": width,
    "stroke-dasharray": dashes?.join(" "),
  });
  if (sign === undefined) return [line];
  const transform = `translate(${at(b)}) rotate(${((angle * 180) / Math.PI).toFixed(1)})`;
  const look = sign ? { fill: colour(shade) } : { fill: "white", stroke: colour(shade) };
  return [line, svg("path", { class: "sign", d: HEADS[sign] ?? RING, transform, ...look })];
}

/** `edge` has `cause`, `effect`, `probability`, and perhaps `sign`, `shade` and `dashes`. */
export function edgeShape(edge, route) {
  const width = (0.4 + 2.4 * edge.probability ** 2) / (edge.isAim ? 2 : 1);
  const [line, sign] = stroke(route, { ...edge, width, sign: edge.sign ?? 0 });
  const grip = svg("path", {
    class: "grip",
    d: line.getAttribute("d"),
    fill: "none",
    "stroke-width": 9,
  });
  const title = svg("title", {}, `${edge.cause} → ${edge.effect}`);
  return svg("g", { class: edge.isAim ? "aim" : "edge" }, title, grip, line, sign);
}

export function nodeShape({ name, label, x, y, width }, { isChosen, isLinked }) {
  const pill = svg("rect", {
    x: x - width / 2,
    y: y - NODE_HEIGHT / 2,
    width,
    height: NODE_HEIGHT,
    rx: NODE_HEIGHT / 2,
    fill: colour(isChosen ? "tint" : "pale"),
    stroke: colour(isChosen ? "blue" : isLinked ? "muted" : "rule"),
    "stroke-width": isChosen ? 2.2 : 0.8,
  });
  const fill = colour(isLinked || isChosen ? "ink" : "muted");
  const text = words(label, { x, y, fill, "font-size": 10, "text-anchor": "middle" });
  return svg("g", { class: isChosen ? "node chosen" : "node" }, svg("title", {}, name), pill, text);
}

/** A key of a legend is `{text, shade, width, dashes, sign}`. */
export function sample(key, { x, y }) {
  const ends = [0, 8, 24].map((step) => ({ x: x + step, y }));
  return stroke(ends, { width: 2, ...key });
}

export function legendItem(key) {
  const size = { viewBox: "0 -7 26 14", width: 36, height: 20 };
  return h("li.row", svg("svg", size, sample(key, { x: 0, y: 0 })), key.text);
}
