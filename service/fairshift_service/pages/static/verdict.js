// A verdict, and warnings, as the report shows them.

import { h, small } from "./dom.js";
import { inFormWords } from "./labels.js";
import { against, metrics, reservations, statuses } from "./words.js";

/** The words and colour of a model's, report's or audit's verdict. Some warnings keep "met" from being green. */
export function verdictOf({ verdict, warnings, warning_codes: codes = warnings.map(({ code }) => code) }) {
  const { name, meaning } = statuses[verdict.status];
  const clauses = Object.entries(reservations).flatMap(([code, clause]) => (codes.includes(code) ? [clause] : []));
  if (verdict.status !== "met" || !clauses.length) return { name, meaning, colour: verdict.status };
  const reservation = clauses.join(" and ");
  return {
    name: `${name}, with a warning`,
    meaning: `${meaning}, but ${reservation}`,
    reservation,
    colour: "conditional",
  };
}

export function badge(judged) {
  const { name, meaning, colour } = verdictOf(judged);
  return h("span", { class: `badge ${colour}`, title: meaning }, name);
}

export const boundName = (verdict) => (verdict.metric === "impact_ratio" ? "Lower bound" : "Upper bound");

/** `rows` names what it was measured on, and `more` is a fourth key figure: [name, value, note]. */
export function verdictCard(judged, { caption, rows, more }) {
  const { verdict } = judged;
  const { name, reservation, colour } = verdictOf(judged);
  const [headline, ...detail] = verdict.summary.split(/(?<=\.) /);
  const { metric, estimate, bound, limit, confidence } = verdict;
  const figures = [
    [metrics[metric].name, against(estimate, limit), rows],
    [boundName(verdict), against(bound, limit), `${Number((confidence * 100).toFixed(2))}% confidence`],
    ["Limit", limit, `the bound must be ${metric === "impact_ratio" ? "at least" : "at most"} this`],
    more,
  ];
  return h(
    "section",
    { class: `card verdict ${colour}` },
    h("span", { class: "badge" }, `${caption}: ${name}`),
    h("h2", {}, headline, reservation && ` But ${reservation}.`),
    h("p", {}, detail.join(" ")),
    keyFigures(figures),
  );
}

/** Each figure is [name, value, note]. */
export function keyFigures(figures) {
  const figure = ([name, value, note]) => h("div", {}, h("dt", {}, name), h("dd", {}, value, small(note)));
  return h("dl", { class: "key-figures" }, figures.map(figure));
}

export function warningList(warnings) {
  const item = ({ message, remedy }) =>
    h("li", {}, message, remedy && small(h("b", {}, "What to do: "), inFormWords(remedy)));
  return warnings.length > 0 && h("ul", { class: "warnings" }, warnings.map(item));
}
