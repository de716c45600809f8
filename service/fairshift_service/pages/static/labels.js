// What the forms call each option of the API. The service's messages give an option's name in backticks.
import { formats, labels } from "./words.js";

export const LABELS = labels;
const NAME = /`([^`\s]+)`/g;

const SETTING = /\b([a-z_]+)=([\w,]*\w)/g;
const TYPE = /\btypes=.+?:(number|category|date)\b/g;
// A remedy has a rule as a spec would, which a form has no use for.
const RULE_TO_PASTE = /\{"name": .*?\}(?= to `rules`)/g;
const labelOf = (name) => `“${Object.hasOwn(LABELS, name) ? LABELS[name] : name}”`;

/** A read option may also come with its setting, as `header=false`. */
export function inFormWords(text) {
  const setting = (whole, name, value) =>
    Object.hasOwn(READ_CHOICES, name) || ["columns", "skip_rows"].includes(name)
      ? `${labelOf(name)} set to “${READ_CHOICES[name]?.[value] ?? value}”`
      : whole;
  return text
    ?.replace(RULE_TO_PASTE, "it")
    .replace(TYPE, (_, type) => `${labelOf("types")} set to “${type}” for that column`)
    .replace(SETTING, setting)
    .replace(NAME, (_, name) => labelOf(name));
}

export const optionsIn = (text) => [...text.matchAll(NAME)].map(([, name]) => name);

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
