// A form: its values, and each mistake beside its field.

import { alert, fill, h, whileBusy } from "../dom.js";
import { LABELS, optionNames, withAside } from "../labels.js";
import { Problem } from "../problem.js";

export const grid = (...fields) =>
  h(
    "div",
    { class: "fields" },
    fields.map((field) => field.element),
  );

/**
 * The values of the fields that apply and are filled in. All mistakes are thrown together: those of each field, and
 * those that `check` finds among the values, as a list of [field name, message].
 */
export function valuesOf(fields, check = () => []) {
  const [pairs, errors] = [[], []];
  for (const field of fields.filter((each) => each.applies)) {
    try {
      const value = field.read();
      if (value !== undefined) pairs.push([field.name, value]);
      else if (field.required) errors.push([field.name, "This is needed."]);
    } catch (error) {
      errors.push([field.name, error.message]);
    }
  }
  const values = Object.fromEntries(pairs);
  errors.push(...check(values).filter(([name]) => !errors.some(([taken]) => taken === name)));
  if (!errors.length) return values;
  const detail = errors.map(([, message]) => message).join(" ");
  throw new Problem({ detail, errors: errors.map(([field, message]) => ({ field, message })) });
}

/** Puts each error beside its field and goes to the first. Returns the message, unless the fields took all of it. */
export function blame(fields, problem) {
  // Only the service speaks in the API's names.
  const reworded = (message, name) => (problem.status ? withAside(message, name) : message);
  const shown = fields.filter((field) => field.applies);
  const owner = (name) =>
    shown.find((field) => field.name === name) ?? shown.find((field) => field.answersFor.includes(name));
  const placed = (problem.errors ?? []).map((error) => [
    owner(error.field) ?? owner(error.field?.split(".")[0]),
    error,
  ]);
  for (const [field, { message, field: name }] of placed) field?.complain(reworded(message, name));
  const blamed = placed.map(([field]) => field);
  const isAbove = (one, other) => one.element.compareDocumentPosition(other.element) & Node.DOCUMENT_POSITION_FOLLOWING;
  blamed
    .filter(Boolean)
    .sort((one, other) => (isAbove(one, other) ? -1 : 1))[0]
    ?.focus();
  return blamed.length && blamed.every(Boolean) ? null : problem.message;
}

export function form(fields, verb, submit, { layout = grid(...fields), check } = {}) {
  const button = h("button", { class: "primary" }, verb);
  const [failure, names] = [alert(), h("div")];
  const onsubmit = (event) => {
    event.preventDefault();
    whileBusy(button, async () => {
      fill(failure);
      fill(names);
      for (const field of fields) field.complain("");
      try {
        await submit(valuesOf(fields, check));
      } catch (error) {
        if (error.name !== "AbortError") fill(failure, blame(fields, error));
        if (error.status && error.errors.some(({ field }) => Object.hasOwn(LABELS, field))) fill(names, optionNames());
      }
    });
  };
  return h("form", { novalidate: true, onsubmit }, layout, h("div", { class: "submit" }, button, failure), names);
}

/** Runs `listener` after anything in `element` was typed, chosen or uploaded. */
export function onEdit(element, listener) {
  for (const type of ["input", "change", "picked"]) element.addEventListener(type, listener);
}
