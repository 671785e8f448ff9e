// The network on the screen, as a picture to take away.

import { FONT } from "../libraries.js";
import { sample, svg, words } from "./shapes.js";

const MARGIN = 16;
const LINE = 16;
const TEXT = 9;
const PNG_SCALE = 4;
const PNG_SIDE = 8000; // browsers give up on a canvas much larger than this

/** `drawing` is that of a graph view, and `keys` are those of its legend. */
export function figure(drawing, captions, keys) {
  const box = drawing.getBBox();
  const ruler = document.createElement("canvas").getContext("2d");
  ruler.font = `${TEXT}px ${FONT}`;
  const widest = Math.max(box.width, 160, ...captions.map((text) => ruler.measureText(text).width));
  const width = Math.ceil(widest + 2 * MARGIN);
  const height = Math.ceil(box.height + LINE * (captions.length + keys.length) + 2.5 * MARGIN);
  const [x, y] = [box.x + (box.width - width) / 2, box.y - MARGIN];
  const place = (row, indent = 0) => ({
    x: x + MARGIN + indent,
    y: box.y + box.height + 1.5 * MARGIN + LINE * row,
  });
  const key = (key, index) => {
    const row = captions.length + index;
    return [...sample(key, place(row)), words(key.text, place(row, 32))];
  };
  const copy = drawing.cloneNode(true);
  copy.querySelectorAll(".grip").forEach((grip) => grip.remove());
  const viewBox = [x, y, width, height].join(" ");
  const picture = svg(
    "svg",
    { viewBox, width, height, "font-family": FONT, "font-size": TEXT },
    svg("rect", { x, y, width, height, fill: "white" }),
    [...copy.children],
    captions.map((text, row) => words(text, place(row))),
    keys.flatMap(key),
  );
  return new Blob([new XMLSerializer().serializeToString(picture)], { type: "image/svg+xml" });
}

/** From the address of an SVG picture. */
export async function asPng(address) {
  const image = Object.assign(new Image(), { src: address });
  await image.decode();
  const scale = Math.min(PNG_SCALE, PNG_SIDE / Math.max(image.width, image.height));
  const canvas = new OffscreenCanvas(image.width * scale, image.height * scale);
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob();
}
