// A form: its values, and each mistake beside its field.

import { alert, fill, h, whileBusy } from "../dom.js";
import { Problem } from "../problem.js";

// The statuses with which the service refuses what was entered. Any other is no answer's fault.
const REFUSALS = [404, 409, 413, 422];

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

/**
 * Puts each error beside its field and goes to the first. Returns the message, unless the fields took all of it.
 * For an error of no field that is shown, `suspects` gives the names of others that may be to blame.
 */
export function blame(fields, problem, suspects = () => []) {
  const shown = fields.filter((field) => field.applies);
  const owner = (name) =>
    shown.find((field) => field.name === name) ?? shown.find((field) => field.answersFor.includes(name));
  const isRefusal = REFUSALS.includes(problem.status);
  const errors = problem.errors?.length ? problem.errors : isRefusal ? [{ message: problem.message }] : [];
  const placed = errors.map(({ field, table, message }) => {
    const names = [
      field,
      ...(field?.split(".").reverse() ?? []),
      table,
      problem.code,
      ...(isRefusal ? suspects(field, problem) : []),
    ];
    return [names.filter(Boolean).map(owner).find(Boolean), message];
  });
  for (const [field, message] of placed) field?.complain(message);
  const blamed = placed.map(([field]) => field);
  const isAbove = (one, other) => one.element.compareDocumentPosition(other.element) & Node.DOCUMENT_POSITION_FOLLOWING;
  blamed
    .filter(Boolean)
    .sort((one, other) => (isAbove(one, other) ? -1 : 1))[0]
    ?.focus();
  return blamed.length && blamed.every(Boolean) ? null : problem.message;
}

const mentioned = (_, problem) => problem.options;

export function form(fields, verb, submit, { layout = grid(...fields), check, suspects = mentioned } = {}) {
  const button = h("button", { class: "primary" }, verb);
  const failure = alert();
  const onsubmit = (event) => {
    event.preventDefault();
    whileBusy(button, async () => {
      fill(failure);
      for (const field of fields) field.complain("");
      try {
        await submit(valuesOf(fields, check));
      } catch (error) {
        if (error.name !== "AbortError") fill(failure, blame(fields, error, suspects));
      }
    });
  };
  return h("form", { novalidate: true, onsubmit }, layout, h("div", { class: "submit" }, button, failure));
}

/** Runs `listener` after anything in `element` was typed, chosen or uploaded. */
export function onEdit(element, listener) {
  for (const type of ["input", "change", "picked"]) element.addEventListener(type, listener);
}
