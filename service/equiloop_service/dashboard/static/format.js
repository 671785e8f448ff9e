// Values as people read them. Numbers keep a decimal point in every locale, as in the files.

/** "max_edges" becomes "Max edges". */
export const words = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");

export const count = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export function text(value) {
  if (value == null) return "";
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value === "object") return JSON.stringify(value);
  if (typeof value !== "number") return value;
  const digits =
    Math.abs(value) >= 100 ? { maximumFractionDigits: 1 } : { maximumSignificantDigits: 3 };
  const tiny = value !== 0 && Math.abs(value) < 1e-4;
  return (tiny ? value.toExponential(1) : value.toLocaleString("en", digits)).replace("-", "−");
}

export const probability = (value) => (value == null ? "unidentified" : value.toFixed(2));

export const moment = (time) =>
  new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export function duration(seconds) {
  if (seconds < 90) return `${Math.ceil(seconds)} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

export const kindName = (kind) => (kind === "llc" ? "LLC" : words(kind));

export const jobName = (job) => job.name || `${kindName(job.kind)} ${job.id.slice(0, 8)}`;

/** Several datasets may have one name. */
export const datasetName = ({ name, owner, id }) => `${name} (${owner}, ${id.slice(0, 6)})`;

export const byName = new Intl.Collator("en", { numeric: true }).compare;
