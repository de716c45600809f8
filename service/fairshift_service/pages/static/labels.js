// What the forms call each option of the API, which the service's messages name as the API does.

import { folded, h, table } from "./dom.js";
import { formats } from "./words.js";

export const LABELS = {
  train: "Training file",
  population: "Population file",
  test: "Test file",
  test_is_population: "The test rows are an unbiased sample of the population",
  label: "Outcome column",
  positive_label: "Favourable value",
  negative_label: "Bad outcomes",
  pending_label: "Outcomes that are still open",
  unlabelled: "Rows without an outcome",
  decision: "Decision column",
  positive_decision: "Approved",
  negative_decision: "Refused",
  pending_decision: "No decision yet",
  undecided: "Leave out the rows that have no decision",
  is_population: "Who is in these rows?",
  time: "Date of application",
  weight: "Column of sampling weights",
  ignore: "Columns to leave out",
  features: "Use only these columns",
  allow_inputs: "Use these columns all the same",
  categorical: "Numbers that are codes",
  special_values: "Special values",
  reason_codes: "Wording of reasons",
  protected: "Groups",
  combine: "How are the columns compared?",
  reference: "Reference group",
  bands: "Where to cut numbers into bands",
  monitor: "Columns to watch",
  min_group_share: "Smallest share held to the limit",
  group_probabilities: "Columns of probabilities",
  incumbent: "Column with the old decision",
  random_approval: "Column that marks approvals by lot",
  declined_odds: "How much riskier are the declined?",
  criterion: "Criterion",
  tolerance: "Largest gap",
  min_ratio: "Lowest ratio",
  confidence: "Confidence",
  learner: "Model",
  monotone: "Keep each column's direction",
  points: "Points scale",
  selection_rate: "Share to select",
  cost_ratio: "Cost ratio",
  rho: "Radius ρ",
  guarantee: "Guarantee",
  selection_features: "Columns that selection depended on",
  frontier: "Also show what other limits would cost",
  seed: "Seed",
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
