// A verdict, and warnings, as the report shows them.

import { h, small } from "./dom.js";
import { against, metrics, statuses } from "./words.js";

export function badge(verdict) {
  const { name, meaning } = statuses[verdict.status];
  return h("span", { class: `badge ${verdict.status}`, title: meaning }, name);
}

export const boundName = (verdict) => (verdict.metric === "impact_ratio" ? "Lower bound" : "Upper bound");

/** `rows` names what it was measured on, and `more` is a fourth key figure: [name, value, note]. */
export function verdictCard(verdict, { caption, rows, more }) {
  const { status, metric, estimate, bound, limit, confidence } = verdict;
  const figures = [
    [metrics[metric].name, against(estimate, limit), rows],
    [boundName(verdict), against(bound, limit), `${Number((confidence * 100).toFixed(2))}% confidence`],
    ["Limit", limit, `the bound must be ${metric === "impact_ratio" ? "at least" : "at most"} this`],
    more,
  ];
  const figure = ([name, value, note]) => h("div", {}, h("dt", {}, name), h("dd", {}, value, small(note)));
  return h(
    "section",
    { class: `card verdict ${status}` },
    h("span", { class: "badge" }, `${caption}: ${statuses[status].name}`),
    h("h2", {}, statuses[status].meaning),
    h("p", {}, verdict.summary),
    h("dl", { class: "key-figures" }, figures.map(figure)),
  );
}

export function warningList(warnings) {
  const item = ({ message, remedy }) => h("li", {}, message, remedy && small(h("b", {}, "What to do: "), remedy));
  return warnings.length > 0 && h("ul", { class: "warnings" }, warnings.map(item));
}
