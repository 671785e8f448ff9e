// A design's rows as text, between the table and the files that the server reads and takes.

import { formData, post } from "../api.js";

export const COLUMNS = ["condition", "target", "type", "reagent", "dose", "batch"];
export const CONTROL = "control";
export const LEAVE_OUT = "leave out";
export const UNKNOWN = "unknown";
const FILE = "Design table.csv";

export const textRow = (row) => Object.fromEntries(COLUMNS.map((c) => [c, String(row[c] ?? "")]));

/** A row of a finished design, in which nothing stated means a control. */
export const statedRow = (row) =>
  textRow({ ...row, type: row.type || (row.target ? "" : CONTROL) });

export const takesTarget = (type) => ![CONTROL, LEAVE_OUT, UNKNOWN].includes(type);

/** A file's rows, with the conditions spelt as in `conditions` where they are there. */
export const readDesign = (file, conditions = []) =>
  post("designs", formData([["file", file], ...conditions.map((name) => ["conditions", name])]));

export function designFile(rows) {
  const line = (row) => {
    const target = takesTarget(row.type) ? row.target : "";
    const cells = { ...row, target, type: row.type === CONTROL ? "" : row.type };
    return COLUMNS.map((column) => `"${cells[column].replaceAll('"', '""')}"`).join(",");
  };
  return new File([[COLUMNS.join(","), ...rows.map(line)].join("\n")], FILE);
}

/** Each line of a refusal: its `cause`, and the `index` of its row among those of `designFile`. */
export const faultsOf = ({ message }) =>
  message.split("\n").map((line) => {
    const [, file, number, cause] = line.match(/^(.+?), row (\d+): (.*)$/s) ?? [];
    return file === FILE ? { index: number - 2, cause } : { cause: line.replace(FILE, "Design") };
  });
