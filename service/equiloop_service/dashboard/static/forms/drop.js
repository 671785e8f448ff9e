// Where files and folders are dropped, or chosen with the keyboard.

import { action, button, fill, h } from "../dom.js";

/** `changed()` is awaited after each change of the list. */
export function dropZone(changed) {
  let files = [];
  const list = h("ul.chips");

  function set(others) {
    files = others;
    const without = (file) => () => set(files.filter((other) => other !== file));
    fill(
      list,
      files.map((file) =>
        h(
          "li",
          file.name,
          button("×", without(file), { class: "link", "aria-label": `Remove ${file.name}` }),
        ),
      ),
    );
    return changed();
  }

  const same = (a, b) =>
    a.name === b.name && a.size === b.size && a.lastModified === b.lastModified;
  const add = (added) =>
    set([...files.filter((file) => !added.some((a) => same(a, file))), ...added]);

  const input = h("input", { type: "file", multiple: true, "aria-label": "Data files" });
  const zone = h(
    "label.drop",
    h("b", "Drop files or a folder here, or click to choose"),
    h("span.quiet", "FCS, CSV, TSV, Excel, Parquet, h5ad, or a zip of these"),
    h("span.working", "Reading…"),
    input,
  );
  zone.onchange = action(() => {
    const chosen = [...input.files];
    input.value = "";
    return add(chosen);
  });
  zone.ondrop = action(async ({ dataTransfer }) => {
    const dropped = [...dataTransfer.items]
      .filter((item) => item.kind === "file")
      .map((item) => {
        const entry = item.webkitGetAsEntry();
        return entry?.isDirectory ? filesUnder(entry) : item.getAsFile();
      });
    await add((await Promise.all(dropped)).flat());
  });
  return { element: h("div", zone, list), files: () => files };
}

async function filesUnder(entry) {
  if (entry.name.startsWith(".")) return [];
  if (entry.isFile) return [await new Promise(entry.file.bind(entry))];
  const reader = entry.createReader();
  const files = [];
  for (let batch; (batch = await new Promise(reader.readEntries.bind(reader))).length;) {
    for (const child of batch) files.push(...(await filesUnder(child)));
  }
  return files;
}

/** A button that asks for one file. */
export function fileButton(text, use) {
  const onchange = action(async () => {
    const [file] = input.files;
    input.value = "";
    if (file) await use(file);
  });
  const input = h("input", { type: "file", onchange });
  return h("label.button", text, input);
}
