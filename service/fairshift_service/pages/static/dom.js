// Elements are built, never parsed from text, so that no name or value can become markup.

/** An element. Attributes named on… are listeners; null and false are left out, among children too. */
export function h(tag, attributes = {}, ...children) {
  return dress(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return dress(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(isPresent));
  return element;
}

export const link = (href, ...children) => h("a", { href }, children);
export const linkButton = (href, text, kind = "") => h("a", { href, class: `button ${kind}` }, text);
export const muted = (...children) => h("p", { class: "muted" }, children);
export const small = (...children) => h("small", {}, children);
export const alert = (message) => h("p", { class: "error", role: "alert" }, message);
export const card = (title, ...children) => h("section", { class: "card" }, title && h("h2", {}, title), children);
export const footer = (...children) => h("div", { class: "submit" }, children);
export const folded = (summary, ...children) => h("details", {}, h("summary", {}, summary), children);

export function heading(title, subtitle, ...actions) {
  const text = h("div", {}, h("h1", { tabindex: -1 }, title), muted(subtitle));
  return h("header", { class: "heading" }, text, h("div", { class: "actions" }, actions));
}

/** A table that scrolls by itself. The columns from `labels` on hold figures. */
export function table(name, headings, rows, labels = headings.length) {
  const head = headings.map((text, place) => h("th", { scope: "col", class: place >= labels && "number" }, text));
  const body = rows.map((cells) => tableRow(cells, labels));
  const whole = h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body));
  return h("div", { class: "scroll", role: "region", tabindex: 0, "aria-label": name }, whole);
}

export function tableRow(cells, labels = cells.length) {
  const cell = (content, place) => h("td", { class: place >= labels && "number" }, content);
  return h("tr", {}, cells.map(cell));
}

/** A button that runs one action at a time, and shows its failure beside itself. */
export function action(text, run, attributes = {}) {
  const failure = alert();
  const onclick = () =>
    whileBusy(button, async () => {
      fill(failure);
      try {
        await run();
      } catch (error) {
        fill(failure, error.message);
      }
    });
  const button = h("button", { type: "button", onclick, ...attributes }, text);
  return h("span", { class: "action" }, button, failure);
}

/** Not `disabled`, which would take the keyboard's focus away. */
export async function whileBusy(button, run) {
  if (button.hasAttribute("aria-disabled")) return;
  button.setAttribute("aria-disabled", "true");
  try {
    await run();
  } finally {
    button.removeAttribute("aria-disabled");
  }
}

function dress(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (isPresent(value)) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

function isPresent(value) {
  return value !== null && value !== undefined && value !== false;
}
