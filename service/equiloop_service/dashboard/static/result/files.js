// A finished job's files, each fetched when it is first needed.

import { blobAddress, get, getFile, save } from "../api.js";
import { rowsOf } from "../table.js";

const FORMAT = 2; // of overview.json

/** Gives the `overview`, with the network's columns as rows, and ways to the other files. */
export async function resultFiles(job, signal) {
  const path = (place, name) => `jobs/${job.id}/${place}/${encodeURIComponent(name)}`;
  const stored = await get(path("files", "overview.json"), signal);
  // What an earlier version stored is drawn afresh.
  const source = stored.format === FORMAT ? "files" : "drawings";
  const overview = source === "files" ? stored : await get(path(source, "overview.json"), signal);
  for (const part of overview.network ? ["nodes", "edges", "aims"] : []) {
    const columns = overview.network[part];
    overview.network[part] = rowsOf(Object.keys(columns), Object.values(columns));
  }
  let allTables;

  /** The overview has the values of short tables. */
  async function rows(name) {
    let table = overview.tables.find((table) => table.name === name);
    if (!table.values) {
      allTables ??= get(path("files", "tables.json"), signal);
      table = (await allTables.catch((error) => ((allTables = null), Promise.reject(error))))
        .tables[name];
    }
    return rowsOf(table.columns, table.values);
  }

  const saver = (place) => async (name, query) =>
    save(await getFile(path(place, name) + (query ? `?${query}` : ""), signal), name, signal);
  return {
    overview,
    rows,
    picture: async (name) => blobAddress(await getFile(path(source, name), signal), signal),
    savePicture: saver(source),
    saveDrawing: saver("drawings"),
    saveStored: saver("files"),
  };
}
