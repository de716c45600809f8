// What the forms call each option of the API, which the service's messages name as the API does.

import { folded, h, table } from "./dom.js";
import { formats, specs } from "./words.js";

const declared = [...specs.decisionAudit, ...specs.job, ...specs.search].filter(({ section }) => section !== "method");

export const LABELS = {
  train: "Training file",
  population: "Population file",
  test: "Test file",
  ...Object.fromEntries(declared.map(({ name, title }) => [name, title])),
  format: "Format",
  separator: "Separator",
  decimal: "Decimal mark",
  date_order: "Dates",
  header: "First row",
  merge_spellings: "“Male” and “male”",
  keep_empty: "Empty rows",
  encoding: "Encoding",
  sheet: "Sheet",
  skip_rows: "Lines above the table",
  skip_after_header: "Rows under the header",
  skip_footer: "Rows below the table",
  columns: "Column names",
  missing: "Also means missing",
  words: "Words among numbers",
};
/** The read options that are chosen from a list. */
export const READ_CHOICES = {
  format: formats,
  separator: { comma: "Comma", semicolon: "Semicolon", tab: "Tab", pipe: "Pipe", space: "Space" },
  decimal: { ".": "Point: 1,234.5", ",": "Comma: 1.234,5" },
  date_order: { dmy: "Day first", mdy: "Month first", ymd: "Year first" },
  header: { true: "Column names", false: "Data" },
  merge_spellings: { true: "One value", false: "Two values" },
  keep_empty: { true: "Keep", false: "Skip" },
};

// For an option whose values the form offers under other names. It follows the service's message about that option.
const ASIDES = {
  unlabelled: 'Here "unselected" is “This file holds everyone”, and no value is “I have only the sample”.',
};

export const withAside = (message, name) => (Object.hasOwn(ASIDES, name) ? `${message} ${ASIDES[name]}` : message);

/** For following the service's advice in a form. */
export function optionNames() {
  const rows = Object.keys(LABELS)
    .sort()
    .map((name) => [h("code", {}, name), LABELS[name]]);
  const names = folded("What the forms call each option", table("Options' names", ["In a message", "In a form"], rows));
  return h("div", { class: "unprinted" }, names);
}
