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

/** Rounded down, so that an edge listed at the slider's value is drawn. */
export function probability(value) {
  if (value == null) return "unidentified";
  const nearest = Math.round(100 * value);
  return ((nearest - (nearest / 100 > value)) / 100).toFixed(2);
}

export const signWord = (sign) => ({ 1: "activates", [-1]: "inhibits" })[sign] ?? "";

/** An option's value. It is exact, unlike a number in a table. */
export function optionText(value) {
  if (value == null) return "not set";
  if (typeof value !== "object") return String(typeof value === "number" ? value : text(value));
  if (!Object.keys(value).length) return "none";
  if (!Array.isArray(value)) {
    return Object.entries(value)
      .map(([name, inner]) => `${name}: ${optionText(inner)}`)
      .join("; ");
  }
  const isRecord = (item) => typeof item === "object" && !Array.isArray(item);
  const item = (item) => (Array.isArray(item) ? item.join(" → ") : optionText(item));
  return value.map(item).join(value.some(isRecord) ? "\n" : ", ");
}

/** The server's message, with its fields and flags named as in the forms. Quoted names stay. */
export const inFormWords = (message) =>
  message.replace(
    /(?<!\w)'[^']*'(?!\w)|`([a-z_]+)`|(?<![\w-])--([a-z][a-z-]+)/g,
    (all, field, flag) =>
      field || flag ? `“${words((field ?? flag).replaceAll("-", "_"))}”` : all,
  );

export const moment = (time) =>
  new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export function duration(seconds) {
  if (seconds < 90) return `${Math.ceil(seconds)} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

export const kindName = (kind) => (kind === "llc" ? "LLC" : words(kind));

export const jobName = (job) => job.name.trim() || `${kindName(job.kind)} ${job.id.slice(0, 8)}`;

export const datasetTitle = ({ name, id }) => name.trim() || `Dataset ${id.slice(0, 8)}`;

/** Several datasets may have one name. */
export const datasetName = (dataset) =>
  `${datasetTitle(dataset)} (${dataset.owner}, ${dataset.id.slice(0, 6)})`;

export const byName = new Intl.Collator("en", { numeric: true }).compare;
