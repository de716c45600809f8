// What the forms call each option of the API, and the service's messages put into those words.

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
export const labelOf = (name) => (Object.hasOwn(LABELS, name) ? LABELS[name] : name);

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

const quoted = (name) => (Object.hasOwn(LABELS, name) ? `“${LABELS[name]}”` : name);

// Advice that the forms follow with a choice, and not with the option that it names.
const PHRASES = [
  [/set unlabelled to "unselected"/g, "choose “This file holds everyone”"],
  [/Set unlabelled to "unselected"/g, "Choose “This file holds everyone”"],
  [/unlabelled is "unselected"/g, "You chose “This file holds everyone”"],
  [/unlabelled: "unselected"/g, "“This file holds everyone”"],
  [/leave unlabelled out|give no population/g, "choose “I have only the sample”"],
  [/set undecided to "drop" to leave such rows out/g, "leave such rows out"],
  [/or to "drop"/g, "or leave out the rows that have no outcome"],
  [/Set monotone to "auto"/g, `Tick ${quoted("monotone")}`],
  [/name it in protected, monitor or/g, `name it in ${quoted("protected")}, ${quoted("monitor")} or`],
  [/(?<=it in )time\b|(?<=column in )protected\b/g, quoted],
  [/(?:the option )?types=(.+?):(number|date)\b/g, "$1 the type “$2” (under “How it was read”)"],
  [/columns=a,b,c/g, quoted("columns")],
  [
    new RegExp(`(?:the options? )?\\b(${Object.keys(READ_CHOICES).join("|")})=(\\w+|[.,])`, "g"),
    (_, name, value) => `${quoted(name)} as “${READ_CHOICES[name][value] ?? value}”`,
  ],
  [
    /\b[Tt]he option (\w+(?: or \w+)*)/g,
    (whole, names) =>
      Object.hasOwn(LABELS, names.split(" ")[0]) ? names.split(" or ").map(quoted).join(" or ") : whole,
  ],
];
// A name without an underscore may be plain English, so it is taken for an option only where advice would name one.
const ADVISED =
  "(?<=\\b(?:[Ss]et|[Ll]ower|[Rr]aise|in|of|both|and|or) )" +
  "(?:ignore|features|categorical|monitor|monotone|bands|tolerance|rho|incumbent)\\b";
// A text in single quotes is the user's own column or value. It is matched so as to be passed over.
const NAMES = new RegExp(`(?<!\\w)'[^']*'|\\b[a-z]+(?:_[a-z]+)+\\b|${ADVISED}`, "g");

export function inFormWords(message) {
  return PHRASES.reduce((text, [pattern, words]) => text.replace(pattern, words), message).replace(NAMES, quoted);
}
