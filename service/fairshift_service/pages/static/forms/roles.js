// The roles that a form gives columns: the date and the weight of a row, roles that clash, and columns that are gone.

import { LABELS } from "../labels.js";
import { select, spelledAs } from "./controls.js";
import { columnOptions } from "./reading.js";

// A column has at most one of these roles, and with one of them it is no input.
const EXCLUSIVE = [
  "label",
  "decision",
  "protected",
  "monitor",
  "group_probabilities",
  "incumbent",
  "random_approval",
  "weight",
  "time",
];
const OF_INPUTS = ["features", "allow_inputs", "freed", "directions", "special_values", "reason_codes"];
const OTHERS = ["ignore", "categorical", "selection_features"];

export function rowFields(timeHint) {
  const time = select("time", LABELS.time, [], { blank: "None", hint: timeHint });
  const weight = select("weight", LABELS.weight, [], {
    blank: "None",
    hint: "How many applicants each row stands for: 5 where one good loan in five was kept.",
  });
  const refresh = (chosen, except) => {
    time.offer(columnOptions(chosen, except, "date"));
    const hasDates = time.control.length > 1;
    time.hint.textContent = hasDates ? timeHint : "No column was read as a date. Set its type under “How it was read”.";
    weight.offer(columnOptions(chosen, except, "number"));
  };
  return { time, weight, refresh };
}

/** Each column that the fields with these names were given, as [column, field]. */
function named(fields, names) {
  const given = names.flatMap((name) => fields.filter((field) => field.name === name && field.applies));
  return given.flatMap((field) =>
    [field.draft() ?? []].flat().flatMap((each) => {
      const column = typeof each === "string" ? each : each.column;
      return column ? [[column, field]] : [];
    }),
  );
}

/** For a form's `check`. */
export function roleClashes(fields) {
  const clashes = (some, earlier) =>
    some.flatMap(([column, field], place) => {
      const [, other] = earlier(place).find(([name, owner]) => name === column && owner !== field) ?? [];
      return other
        ? [[field.name, `“${column}” is also chosen under “${other.label}”. Take it out of one of them.`]]
        : [];
    });
  const [exclusive, leftOut] = [named(fields, EXCLUSIVE), named(fields, ["ignore"])];
  return [
    ...clashes(exclusive, (place) => exclusive.slice(0, place)),
    ...clashes(leftOut, () => named(fields, ["protected", "monitor"])),
    ...clashes(named(fields, OF_INPUTS), () => [...exclusive, ...leftOut]),
  ];
}

/** Warnings of answers that were given for another file, and name a column that this one lacks or reads otherwise. */
export function absentColumns(fields, chosen) {
  const names = chosen.dataset.columns.map((column) => column.name);
  const attributes = fields
    .find((field) => field.name === "group_probabilities")
    .draft()
    .map((line) => line.attribute.trim());
  const absent = named(fields, [...EXCLUSIVE, ...OF_INPUTS, ...OTHERS]).filter(
    ([column]) => spelledAs(column, [...names, ...attributes]) === undefined,
  );
  // These menus offer the columns of one type, and a column that drops out of them would become an input.
  const misread = named(fields, ["time", "weight"]).filter(
    ([column, field]) => spelledAs(column, names) && !field.read(),
  );
  return [
    ...absent.map(([column, field]) => ({
      message: `This file has no column “${column}”, which was chosen under “${field.label}”.`,
      remedy: "If it has another name here, choose it again.",
    })),
    ...misread.map(([column, field]) => ({
      message: `“${column}” was chosen under “${field.label}”, but in this file it was read as another type.`,
      remedy: "Set its type under “How it was read”.",
    })),
  ];
}
