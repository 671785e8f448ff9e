// Elements are built from text nodes and never from markup, so users' names stay text.

/** `h("a.quiet", {href}, "text")`: a tag with classes, optional attributes, then children. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false)
      element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

/** Replace an element's children. Lists are flattened; null and false are left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((c) => c != null && c !== false));
  return element;
}

let lastId = 0;
export const newId = () => `id-${++lastId}`;

export function showError(error) {
  if (error?.name === "AbortError") return; // the user has left the page that asked
  const box = document.getElementById("alert");
  const dismiss = h("button.link", { onclick: () => showError(null) }, "Dismiss");
  fill(box, error && h("div", h("span", error.message), dismiss));
}

/** An event handler that shows what goes wrong, and does not start again while it runs. */
export function action(work) {
  return async (event) => {
    event.preventDefault();
    const source = event.currentTarget;
    if (source.ariaBusy) return;
    source.ariaBusy = "true";
    showError(null);
    try {
      await work(event);
    } catch (error) {
      showError(error);
    }
    source.ariaBusy = null;
  };
}

export const button = (text, work, attributes = {}) =>
  h("button", { type: "button", onclick: action(work), ...attributes }, text);

/** `choices` are values, or pairs of a value and its text. */
export function select(choices, chosen, attributes = {}) {
  const options = choices.map((choice) => {
    const [value, text] = Array.isArray(choice) ? choice : [choice, choice];
    return h("option", { value, selected: value === chosen }, text);
  });
  return h("select", attributes, options);
}

export const heading = (title, detail, ...actions) =>
  h("div.heading", h("div", h("h1", title), detail && h("p.quiet", detail)), h("div.row", actions));

export const card = (title, ...content) => h("section.card", title && h("h2", title), content);

export const bullets = (selector, texts) =>
  texts.length > 0 &&
  h(
    selector,
    texts.map((text) => h("li", text)),
  );
