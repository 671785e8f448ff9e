// Forms made from the JSON Schema of an options model. A control is `{element, read()}`.

import { datalist, h, newId, select } from "../dom.js";
import { words } from "../format.js";
import { ordered } from "../json.js";
import { graphControl, nameList, repeated } from "./lists.js";

/**
 * The form starts from `values`, writes each edit into them, and then calls `edited()`. Those that
 * it has no field for stay. `suggestions` has values to offer, by the name of a field. Options in
 * `folded` start hidden. `changed()` gives the options that differ from their defaults, and
 * `shown()` the others too, for a model in which one option's default follows from another.
 */
export function optionsForm(schema, values, { suggestions = {}, edited, folded = [] }) {
  const lists = Object.fromEntries(
    Object.entries(suggestions).map(([name, offered]) => [name, datalist(offered)]),
  );
  const context = { definitions: schema.$defs, suggestions, lists };
  const fields = propertyFields(schema, { ...implied(schema, values), ...values }, context);
  for (const { name, element, read } of fields) {
    element.addEventListener("input", () => ((values[name] = read()), follow(), edited()));
  }

  /** A choice that the user has not made follows from the others. */
  function follow() {
    const usual = implied(schema, values);
    for (const { name, element, fallback } of fields.filter(({ name }) => !(name in values))) {
      const menu = element.querySelector(":scope > select");
      if (menu) menu.value = usual[name] ?? fallback ?? "";
    }
  }

  const grid = (some) =>
    h(
      "div.fields",
      some.toSorted((a, b) => a.rank - b.rank).map((field) => field.element),
    );
  const more = fields.filter(({ name }) => folded.includes(name));
  const changed = () => valuesOf(fields.filter(isChanged));
  const isSet = (field) => field.read() != null || isChanged(field);
  const shown = () => valuesOf(fields.filter(isSet));
  const details =
    more.length > 0 &&
    h("details", { open: more.some(isChanged) }, h("summary", "More options"), grid(more));
  const element = h(
    "div",
    Object.values(lists),
    grid(fields.filter((field) => !more.includes(field))),
    details,
  );
  // A browser cannot point at a wrong value that is folded away.
  element.addEventListener(
    "invalid",
    (e) => e.target.closest("details")?.setAttribute("open", ""),
    true,
  );
  const isValid = () =>
    [...element.querySelectorAll("input, select")].every((input) => input.reportValidity());
  return { element, changed, shown, isValid };
}

/** The defaults that these values put in place of the usual ones. */
export const implied = ({ properties = {} }, values) =>
  Object.assign(
    {},
    ...Object.entries(properties).map(([name, { implies }]) => implies?.[values[name]]),
  );

/** Mark the fields of `form` that a refusal names, and no others. */
export function markFields(form, message) {
  for (const field of form.querySelectorAll("[data-title]")) {
    if (field.classList.toggle("refused", message.includes(`“${field.dataset.title}”`))) {
      field.closest("details")?.setAttribute("open", "");
    }
  }
}

const valuesOf = (fields) => Object.fromEntries(fields.map(({ name, read }) => [name, read()]));

function isChanged({ read, fallback }) {
  const value = JSON.stringify(read());
  if (fallback !== undefined) return value !== undefined && value !== JSON.stringify(fallback);
  return ![undefined, "[]", "{}"].includes(value);
}

/** The schema with its reference followed, and "or null" turned into a flag. */
function resolved(schema, context) {
  const { $ref, anyOf, ...rest } = schema;
  if ($ref) return resolved({ ...context.definitions[$ref.split("/").pop()], ...rest }, context);
  if (!anyOf) return schema;
  const nullable = anyOf.some(({ type }) => type === "null");
  return resolved({ ...anyOf.find(({ type }) => type !== "null"), ...rest, nullable }, context);
}

function propertyFields(schema, values, context) {
  return Object.entries(schema.properties ?? {}).map(([name, property]) => {
    const required = schema.required?.includes(name);
    property = resolved({ ...property, name, isRequired: required }, context);
    const { element, read } = control(
      property,
      name in values ? values[name] : property.default,
      context,
    );
    const field = labelled(name, property, element);
    field.dataset.title = words(name);
    // First comes what the job is about, and last what takes a whole row.
    const rank = required || property.items?.$ref ? -1 : +field.matches(".wide");
    return { name, read, rank, fallback: property.default, element: field };
  });
}

function labelled(name, { description, type }, element) {
  const help = description && h("small", { id: newId() }, description.replaceAll("`", ""));
  if (!element.matches("input, select")) {
    const wide = element.querySelector(".rows") ? ".wide" : "";
    return h(`fieldset.field${wide}`, h("legend", words(name)), element, help);
  }
  element.id = newId();
  if (help) element.setAttribute("aria-describedby", help.id);
  const label = h("label", { for: element.id }, words(name));
  return h(
    "div.field",
    type === "boolean" ? h("div", element, " ", label) : [label, element],
    help,
  );
}

function control(schema, value, context) {
  const { type, nullable, isRequired: required } = schema;
  const empty = nullable ? null : undefined;
  if (schema.format === "graph") return graphControl(value ?? [], context);
  if (schema.enum) {
    const blank =
      nullable || schema.default === undefined ? [["", nullable ? "not set" : "choose…"]] : [];
    const chosen = schema.enum.includes(value) ? value : schema.default; // it may be another kind's
    const element = select([...blank, ...schema.enum], chosen, { required });
    return { element, read: () => element.value || empty };
  }
  if (type === "boolean") {
    const element = h("input", { type: "checkbox", checked: value });
    return { element, read: () => element.checked };
  }
  if (type === "number" || type === "integer") {
    const [min, max] = [schema.minimum ?? schema.exclusiveMinimum, schema.maximum];
    const element = h("input", {
      type: "number",
      step: type === "integer" ? 1 : "any",
      value,
      min,
      max,
      required,
      placeholder: schema.default,
    });
    return { element, read: () => (element.value === "" ? empty : element.valueAsNumber) };
  }
  if (type === "array") return listControl(schema, value ?? [], context);
  if (schema.properties) {
    const fields = propertyFields(schema, value ?? {}, context);
    const element = h(
      "div.fields",
      fields.map((field) => field.element),
    );
    return { element, read: () => valuesOf(fields) };
  }
  if (type === "object") return mappingControl(schema, value ?? {}, context);
  const element = h("input", {
    value,
    required,
    placeholder: schema.default,
    list: context.lists[schema.name]?.id,
  });
  return { element, read: () => element.value || empty };
}

function listControl(schema, values, context) {
  const items = resolved(schema.items, context);
  if (items.enum) {
    const boxes = items.enum.map((value) =>
      h("input", { type: "checkbox", value, checked: values.includes(value) }),
    );
    const element = h(
      "div.row",
      boxes.map((box) => h("label", box, " ", box.value)),
    );
    return { element, read: () => boxes.filter((box) => box.checked).map((box) => box.value) };
  }
  if (items.type === "string") return nameList(schema, values, context);
  const initial = values.length || !schema.isRequired ? values : [undefined];
  return repeated(initial, (value) => control(items, value, context));
}

function mappingControl(schema, values, context) {
  const valueSchema = resolved({ ...schema.additionalProperties, isRequired: true }, context);
  const entries = Array.isArray(values) ? values : Object.entries(values);
  const list = repeated(
    entries.length || !schema.isRequired ? entries : [undefined],
    ([name, value] = []) => {
      const key = h("input", {
        value: name,
        required: true,
        placeholder: "name",
        "aria-label": "Name",
      });
      const inner = control(valueSchema, value, context);
      if (inner.element.matches("input"))
        inner.element.ariaLabel = inner.element.placeholder = "becomes";
      return {
        element: h("div.row.top", key, inner.element),
        read: () => [key.value, inner.read(), key],
      };
    },
  );

  /** While a name is used twice the form cannot be sent, and its draft keeps the plain pairs. */
  function read() {
    const pairs = list.read();
    const isRepeat = pairs.map(([name], index) => pairs.findIndex(([n]) => n === name) < index);
    pairs.forEach(([, , key], index) =>
      key.setCustomValidity(isRepeat[index] && key.value ? "This name is used twice." : ""),
    );
    const plain = pairs.map((pair) => pair.slice(0, 2));
    return isRepeat.includes(true) ? plain : ordered(plain);
  }

  read();
  return { element: list.element, read };
}
