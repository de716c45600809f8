// Fields named as the API names them, so that its errors land beside them.

import { alert, fill, h, small, whileBusy } from "./dom.js";

let fieldCount = 0;

/** A problem document, or a complaint of the app's own in that shape. */
export class Problem extends Error {
  constructor({ detail, status, code, errors = [] }) {
    super(detail);
    Object.assign(this, { status, code, errors });
  }

  static at(field, message) {
    return new Problem({ detail: message, errors: [{ field, message }] });
  }
}

export class Field {
  /** `control` is one input, or holds several. `read` gives undefined when the field is empty. */
  constructor(name, label, control, { read, write, hint, required = false }) {
    Object.assign(this, { name, control, read, write, required });
    const id = `field-${++fieldCount}`;
    const isGroup = !control.matches("input, select, textarea");
    this.hint = h("small", { id: `${id}-hint` }, hint);
    this.error = h("p", { id: `${id}-error`, class: "error", role: "alert" });
    const caption = isGroup ? h("legend", {}, label) : h("label", { for: id }, label);
    const parts = control.type === "checkbox" ? [control, caption] : [caption, control];
    const attributes = { class: `field ${control.type ?? ""}`, oninput: () => this.complain("") };
    this.element = h(isGroup ? "fieldset" : "div", attributes, parts, this.hint, this.error);
    this.described = isGroup ? this.element : control;
    this.described.id = id;
    this.described.setAttribute("aria-describedby", `${id}-hint ${id}-error`);
  }

  /** A hidden field is not sent: the service refuses an option that does not apply. */
  get applies() {
    return !this.element.closest("[hidden]");
  }

  complain(message) {
    fill(this.error, message || null);
    this.described.ariaInvalid = message ? "true" : null;
    if (message) this.reveal();
  }

  reveal() {
    this.element.closest("details")?.setAttribute("open", "");
  }

  focus() {
    (this.element.querySelector("input, select, textarea") ?? this.element).focus();
  }
}

export function text(name, label, { hint, required, tag = "input", parse = (typed) => typed, ...attributes } = {}) {
  const input = h(tag, { autocomplete: "off", spellcheck: "false", ...attributes });
  const read = () => (input.value.trim() === "" ? undefined : parse(input.value.trim()));
  return new Field(name, label, input, { hint, required, read, write: (value) => (input.value = value ?? "") });
}

/** What is not a number is sent as typed, for the service to refuse. */
export function numeric(name, label, options = {}) {
  const parse = (typed) => (Number.isFinite(Number(typed)) ? Number(typed) : typed);
  return text(name, label, { inputmode: "decimal", parse, ...options });
}

export function toggle(name, label, hint) {
  const box = h("input", { type: "checkbox" });
  return new Field(name, label, box, { hint, read: () => box.checked, write: (value) => (box.checked = value) });
}

/** `offer` sets the [value, text] pairs, and keeps the choice if it is still among them. */
export function select(name, label, options = [], { blank, ...settings } = {}) {
  const list = h("select");
  const write = (value) => {
    list.selectedIndex = Math.max(
      [...list.options].findIndex((option) => option.value === String(value ?? "")),
      0,
    );
  };
  const field = new Field(name, label, list, { ...settings, read: () => list.value || undefined, write });
  field.offer = (pairs) => {
    const chosen = field.read();
    fill(
      list,
      [...(blank ? [["", blank]] : []), ...pairs].map(([value, shown]) => h("option", { value }, shown)),
    );
    write(chosen);
  };
  field.offer(options);
  return field;
}

/** Check boxes, read as a list; or radio buttons, read as one value. Options are [value, text, note]. */
export function choices(name, label, type, options = [], settings = {}) {
  const box = h("div", { class: `choices ${type}` });
  const inputs = () => [...box.querySelectorAll("input")];
  const read = () => {
    const values = inputs().flatMap((input) => (input.checked ? [input.value] : []));
    return type === "radio" || !values.length ? values[0] : values;
  };
  const write = (values) => inputs().forEach((input) => (input.checked = [values].flat().includes(input.value)));
  const field = new Field(name, label, box, { ...settings, read, write });
  const option = ([value, shown, note]) =>
    h("label", {}, h("input", { type, name: field.element.id, value }), h("span", {}, shown, note && small(note)));
  field.offer = (offered) => {
    const chosen = read();
    fill(box, offered.map(option));
    write(chosen);
  };
  field.offer(options);
  return field;
}

export const grid = (...fields) =>
  h(
    "div",
    { class: "fields" },
    fields.map((field) => field.element),
  );

/** The values of the fields that apply and are filled in. */
export function valuesOf(fields) {
  const pairs = fields.filter((field) => field.applies).map((field) => [field, field.read()]);
  const errors = pairs
    .filter(([field, value]) => field.required && value === undefined)
    .map(([field]) => ({ field: field.name, message: "This is needed." }));
  if (errors.length) throw new Problem({ detail: "Something is missing.", errors });
  return Object.fromEntries(
    pairs.filter(([, value]) => value !== undefined).map(([field, value]) => [field.name, value]),
  );
}

/** Puts each error beside its field and goes to the first. Returns the message, unless a field took all of it. */
export function blame(fields, problem) {
  const owner = (name) => fields.find((field) => field.applies && field.name === name);
  const placed = (problem.errors ?? []).map((error) => [
    owner(error.field) ?? owner(error.field?.split(".")[0]),
    error,
  ]);
  for (const [field, error] of placed) field?.complain(error.message);
  placed.find(([field]) => field)?.[0].focus();
  return placed.length && placed.every(([field]) => field) ? null : problem.message;
}

export function form(fields, verb, submit, layout = grid(...fields)) {
  const button = h("button", { class: "primary" }, verb);
  const failure = alert();
  const onsubmit = (event) => {
    event.preventDefault();
    whileBusy(button, async () => {
      fill(failure);
      for (const field of fields) field.complain("");
      try {
        await submit(valuesOf(fields));
      } catch (error) {
        if (error.name !== "AbortError") fill(failure, blame(fields, error));
      }
    });
  };
  return h("form", { novalidate: true, onsubmit }, layout, h("div", { class: "submit" }, button, failure));
}
