// The roles that a form gives columns: roles that clash, and columns that are gone. `f` holds the fields by name.

import { spelledAs } from "./controls.js";

/** The columns that a field was given, also those that are not on offer now. A deep field has `named` for it. */
export function named(field) {
  const entries = field?.columns && field.applies ? [field.named?.() ?? field.draft() ?? []].flat() : [];
  return entries.map((each) => (typeof each === "string" ? each : each.column)).filter(Boolean);
}

/** For a form's `check`. */
export function roleClashes(f) {
  return Object.values(f).flatMap((field) =>
    named(field).flatMap((column) => {
      const other = field.clashes.map((name) => f[name]).find((each) => named(each).includes(column));
      const message = `“${column}” is also chosen under “${other?.label}”. Take it out of one of them.`;
      return other ? [[field.name, message]] : [];
    }),
  );
}

/** Warnings of answers that were given for another file, and name a column that this one lacks or reads otherwise. */
export function absentColumns(f, chosen) {
  const names = chosen.dataset.columns.map((column) => column.name);
  const attributes = f.group_probabilities.draft().map((line) => line.attribute.trim());
  const about = (field, column) => {
    if (spelledAs(column, [...names, ...attributes]) === undefined) {
      const message = `This file has no column “${column}”, which was chosen under “${field.label}”.`;
      return { message, remedy: "If it has another heading here, choose that. Otherwise clear the answer." };
    }
    // A menu may offer only the columns of one type, and a column that drops out of it would become an input.
    if (!field.columns.kind || !field.control.matches("select") || field.read()) return [];
    const message = `“${column}” was chosen under “${field.label}”, but in this file it was read as another type.`;
    return { message, remedy: "Set its type under “How it was read”." };
  };
  return Object.values(f).flatMap((field) => named(field).flatMap((column) => about(field, column)));
}
