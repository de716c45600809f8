// A job's fields about the model's inputs.

import { folded } from "../dom.js";
import { LABELS } from "../labels.js";
import { lines } from "./collections.js";
import { choices, select, text } from "./controls.js";
import { numberList } from "./numbers.js";
import { columnOptions } from "./reading.js";

export const columnMenu = () => select("column", "Column", [], { blank: "Choose…" });

export function inputFields() {
  const ignore = choices("ignore", LABELS.ignore, "checkbox", [], {
    hint: "Such as identifiers, and whatever is known only after the outcome.",
  });
  const only = choices("features", LABELS.features, "checkbox", [], {
    hint: "In place of leaving some out. With none ticked, every other column that a lender may use is an input.",
  });
  const allowed = choices("allow_inputs", LABELS.allow_inputs, "checkbox", [], {
    hint:
      "Unless it is ticked, a column is left out if it holds sex, race, religion, origin or marital status, copies a " +
      "protected column or the old decision, or gives the outcome away.",
  });
  const codes = choices("categorical", LABELS.categorical, "checkbox", [], {
    hint: "Such as a branch's number. Each is then a category, and not an amount.",
  });
  const specialParts = () => [columnMenu(), numberList("values", "Values", { placeholder: "-9, -8" })];
  const special = lines("special_values", LABELS.special_values, specialParts, {
    add: "Add special values",
    hint: "Codes among amounts, such as −9 for “no record”. Each gets an effect of its own.",
    toSpec: (all) => Object.fromEntries(all.map(({ column, values }) => [column, values])),
    fromSpec: (byColumn) => Object.entries(byColumn).map(([column, values]) => ({ column, values })),
  });
  const reasonParts = () => [columnMenu(), text("wording", "Wording", { placeholder: "Too much debt for the income" })];
  const reasons = lines("reason_codes", LABELS.reason_codes, reasonParts, {
    add: "Add a reason",
    hint: "What an applicant is told when this column counts against them. Columns with the same wording are one reason.",
    toSpec: (all) =>
      Object.fromEntries(
        [...Map.groupBy(all, (line) => line.wording)].map(([wording, own]) => [
          wording,
          own.map((line) => line.column),
        ]),
      ),
    fromSpec: (byWording) =>
      Object.entries(byWording).flatMap(([wording, columns]) => columns.map((column) => ({ column, wording }))),
  });
  const refresh = (chosen, except) => {
    for (const field of [ignore, only, allowed, reasons]) field.offer(columnOptions(chosen, except));
    for (const field of [codes, special]) field.offer(columnOptions(chosen, except, "number"));
  };
  const both = `“${LABELS.features}” already leaves out all others. Use one of the two lists.`;
  return {
    fields: [ignore, only, allowed, codes, special, reasons],
    ignore,
    layout: [
      folded("Leave out columns", ignore.element, only.element),
      folded("Allow a column that would be left out", allowed.element),
      folded("Some numbers are codes, not amounts", special.element, codes.element),
      folded("Give reasons in your own words", reasons.element),
    ],
    refresh,
    check: (values) => (values.features && values.ignore ? [["ignore", both]] : []),
  };
}
