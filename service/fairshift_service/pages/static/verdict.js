// A verdict's badge, and warnings, as the report shows them.

import { h, small } from "./dom.js";
import { inFormWords } from "./labels.js";
import { reservations, statuses } from "./words.js";

/** The words and colour of a model's, report's or audit's verdict. Some warnings keep "met" from being green. */
export function verdictOf({ verdict, warnings, warning_codes: codes = warnings.map(({ code }) => code) }) {
  const { name, meaning } = statuses[verdict.status];
  // The codes add what a verdict that was stored earlier does not hold.
  const byCode = Object.fromEntries(Object.entries(reservations).filter(([code]) => codes.includes(code)));
  const clauses = [...new Set(Object.values({ ...byCode, ...verdict.reservations }))];
  if (verdict.status !== "met" || !clauses.length) return { name, meaning, colour: verdict.status };
  return {
    name: `${name}, with a warning`,
    meaning: `${meaning}, but ${clauses.join(", and ")}`,
    colour: "conditional",
  };
}

export const mark = ({ name, meaning, colour }) =>
  h("span", { class: `badge ${colour}`, title: inFormWords(meaning) }, name);
export const badge = (judged) => mark(verdictOf(judged));

/** In a list, green is for the model's own question alone, and not for a looser limit or other groups. */
export function auditBadge(audit) {
  const verdict = verdictOf(audit);
  return mark(audit.changed.length && verdict.colour === "met" ? { ...verdict, colour: "inconclusive" } : verdict);
}

/** For a backtest's status, beside the verdict on fairness. */
export const lossesMark = (status) => status === "worse" && [" ", mark({ name: "More bad loans", colour: "not_met" })];

export function warningList(warnings) {
  const item = ({ message, remedy }) =>
    h("li", {}, inFormWords(message), remedy && small(h("b", {}, "What to do: "), inFormWords(remedy)));
  return warnings.length > 0 && h("ul", { class: "warnings" }, warnings.map(item));
}
