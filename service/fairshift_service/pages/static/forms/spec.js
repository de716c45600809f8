// From the sections of a form to the spec that is sent, and back.
//
// A section has `fields`, and may have `check`, `toSpec` (options to add to its fields' values; undefined takes one
// away) and `fromSpec` (a spec with this section's options as its fields take them).

import { defaults } from "../words.js";
import { roleClashes } from "./roles.js";

export const fieldsOf = (sections) => sections.flatMap((section) => section.fields);
export const isDefault = (name, value) => JSON.stringify(value) === JSON.stringify(defaults[name]);

export const checkOf = (sections) => (values) => [
  ...sections.flatMap((section) => section.check?.(values) ?? []),
  ...roleClashes(fieldsOf(sections)),
];

/** Defaults are left out, because the service refuses any option that it would not read. */
export function specOf(sections, values) {
  const all = Object.assign({}, values, ...sections.map((section) => section.toSpec?.(values)));
  return Object.fromEntries(
    Object.entries(all).filter(([name, value]) => value !== undefined && !isDefault(name, value)),
  );
}

/** Fills the fields in, and returns the options that have none. */
export async function copySpec(sections, spec) {
  const options = sections.reduce((rest, section) => section.fromSpec?.(rest) ?? rest, spec);
  const given = Object.entries(options).filter(([name, value]) => (value ?? null) !== null && !isDefault(name, value));
  const fieldNamed = (name) => fieldsOf(sections).find((field) => field.name === name);
  await Promise.all(given.map(([name, value]) => fieldNamed(name)?.copy(value)));
  return Object.fromEntries(given.filter(([name]) => !fieldNamed(name)));
}

/** An answer that was carried over must not hide in a fold. */
export function revealAnswers(fields) {
  for (const field of fields) {
    const value = field.peek();
    if (field.applies && value && !isDefault(field.name, value)) field.reveal();
  }
}
