// The cards of an audit's page that hold its tables.

import { download } from "../api.js";
import { action, card, folded, h, muted, small, table } from "../dom.js";
import { badge, keyFigures } from "../verdict.js";
import { against, count, groupName, joined, metrics, number, percent, rate, signedPoints } from "../words.js";
import { periodChart } from "./audit-chart.js";

// The usual thresholds of the population stability index.
const [SLIGHT_PSI, LARGE_PSI] = [0.1, 0.25];
const SMALLEST_P = 0.001;

/** A figure with its interval beneath it, which keeps a wide table narrow. */
const stacked = (format, value, interval) => [
  format(value),
  interval && small(interval.map((end) => format(end)).join(" to ")),
];

export function comparisons({ id, comparisons: all, verdict, warnings }) {
  if (!all.length) return null;
  const pValue = (p) => (p !== null && p < SMALLEST_P ? p.toExponential(0) : number(p));
  const hasScores = all.some((each) => each.standardised_score_difference !== null);
  const ratio = verdict.metric === "impact_ratio" ? (value) => against(value, verdict.limit) : number;
  const cells = (each) => [
    [h("b", {}, each.group), small(`${each.column}, against ${each.reference}`)],
    [
      badge({ verdict: { status: each.status }, warnings }),
      small(joined(!each.constrained && "not in the verdict", each.estimator === "linear" && "by probability")),
    ],
    count(each.rows),
    [
      rate(each.selection_rate, each.rows),
      small(`against ${rate(each.reference_selection_rate, each.reference_rows)}`),
    ],
    [ratio(each.impact_ratio), stacked(number, each.impact_ratio, each.impact_ratio_interval)[1]],
    stacked(signedPoints, each.risk_difference, each.risk_difference_interval),
    pValue(each.p_value),
    each.shortfall === null ? "–" : count(Math.round(each.shortfall)),
    ...(hasScores ? [number(each.standardised_score_difference)] : []),
  ];
  const headings = [
    "Group",
    "Against the limit",
    "Rows",
    "Selected",
    "Impact ratio",
    "Gap, in points",
    "p",
    "Shortfall",
  ];
  const saver = action("Comparisons as CSV", () => download(`audits/${id}/comparisons.csv`, `${id}-comparisons.csv`));
  return card(
    "Each group against its reference",
    muted(
      "A positive gap means that the group does worse. A small p says that the gap is not chance, whether or not it is " +
        "beyond the limit. The shortfall is how many more approvals would bring parity.",
    ),
    table("Comparisons", [...headings, ...(hasScores ? ["Score gap, in SD"] : [])], all.map(cells), 2),
    h("div", { class: "actions quiet" }, saver),
  );
}

/** What needs outcomes: of all the rows, or of those that have one. */
export function outcomes({ metrics: all, with_outcomes: some }) {
  const known = some ?? all;
  if (known.accuracy === null) return null;
  const rows = some ? "the loans with an outcome" : "these rows";
  const ranking =
    known.gini == null ? "how well the score ranks them" : `Gini ${number(known.gini)}, KS ${number(known.ks)}`;
  const figures = [
    ["Rows with an outcome", count(known.rows), `of ${count(all.rows)}`],
    [`Bad rate of ${rows}`, percent(known.bad_outcome_rate), "among those with a favourable decision"],
    known.auc !== null && [`AUC on ${rows}`, number(known.auc), ranking],
    !some && ["Accuracy on these rows", percent(known.accuracy), "decisions that match the outcome"],
  ];
  const cells = (group) => [groupName(group.group), count(group.rows), rate(group.bad_outcome_rate, group.rows)];
  const headings = ["Rows with an outcome", "Bad rate of their approvals"];
  return card(
    some ? "Loans that have an outcome" : "Outcomes",
    some && muted("These rows are a selection. Their figures are not those of all applicants, or of all approvals."),
    keyFigures(figures.filter(Boolean)),
    folded(
      "Each group's bad rate",
      groupings(known).map(({ name = "Group", groups }) =>
        table(`Outcomes by ${name}`, [name, ...headings], groups.map(cells), 1),
      ),
    ),
  );
}

/** Each column's groups, after the crossed ones if the verdict is about those, and else before them. */
function groupings(measured) {
  const isCrossed = measured.groups.some(({ group }) => Object.keys(group).length > 1);
  const all = isCrossed || !measured.by_column.length ? [measured, ...measured.by_column] : measured.by_column;
  const beside = measured.crossed ? [{ ...measured.crossed, name: "Crossed groups" }] : [];
  return [...all, ...beside].filter(({ groups }) => groups.length);
}

export function groups({ metrics: measured, comparisons: compared }) {
  const errors =
    measured.accuracy === null
      ? {}
      : { true_positive_rate: "True positive rate", false_positive_rate: "False positive rate" };
  const cells = (group) => [
    groupName(group.group),
    count(group.rows),
    rate(group.selection_rate, group.rows, group.selection_rate_interval),
    number(group.impact_ratio, group.impact_ratio_interval),
    ...Object.keys(errors).map((field) => percent(group[field])),
  ];
  const headings = ["Rows", "Selection rate", "Ratio to the highest", ...Object.values(errors)];
  const tables = groupings(measured).map(({ name = "Group", groups: each }) =>
    table(name, [name, ...headings], each.map(cells), 1),
  );
  // An audit of the first release has no comparisons, and these tables are then all that it says of the groups.
  return card("Groups", compared.length ? folded("Each group's own rates", tables) : tables);
}

export function periods({ timeline, verdict }) {
  if (!timeline) return null;
  const isRatio = verdict.metric === "impact_ratio";
  // A period gives one minus the ratio.
  const gapOf = ({ disparity: gap, disparity_interval: interval }) =>
    isRatio && gap !== null ? [1 - gap, interval && [1 - interval[1], 1 - interval[0]]] : [gap, interval];
  const columns = [
    ["Rows", "rows", (each) => count(each.rows)],
    [
      "Selected",
      "selection_rate",
      (each) => stacked((value) => rate(value, each.rows), each.selection_rate, each.selection_rate_interval),
    ],
    [metrics[verdict.metric].name, "disparity", (each) => stacked(number, ...gapOf(each))],
    [
      "Bad rate",
      "bad_rate",
      (each) => [rate(each.bad_rate, each.rows_with_outcome), small(count(each.rows_with_outcome, "outcome"))],
    ],
    ["Gini", "gini", (each) => number(each.gini)],
    [
      "Score drift (PSI)",
      "score_psi",
      (each) => [number(each.score_psi), each.drifted && small(h("b", {}, "drifted"))],
    ],
  ].filter(([, field]) => timeline.periods.some((each) => each[field] !== null));
  const rows = timeline.periods.map((each) => [each.name, ...columns.map(([, , cell]) => cell(each))]);
  return card(
    `${timeline.unit[0].toUpperCase()}${timeline.unit.slice(1)} by ${timeline.unit}`,
    muted(timeline.note),
    periodChart(timeline.periods, gapOf, verdict),
    table("Periods", ["Period", ...columns.map(([name]) => name)], rows, 1),
  );
}

export function drift({ drift: columns, score_psi: scorePsi, warnings }) {
  if (!columns.length) return null;
  const size = (psi) => (psi > LARGE_PSI ? "Large" : psi < SLIGHT_PSI ? "None or slight" : "Moderate");
  // An audit of the first release did not allow for chance, or for dates, and has no `drifted`.
  const reading = ({ psi, chance_psi: chance, drifted }) =>
    drifted ? "Large" : drifted === false && psi > LARGE_PSI ? "Chance, or a date" : size(psi - (chance ?? 0));
  const cells = (column) => [column.name, reading(column), number(column.psi), number(column.chance_psi)];
  const scoreMoved = warnings.some(({ code }) => code === "score_drift");
  return card(
    "Drift",
    muted(
      "Against the population that the model was made for, as a population stability index (PSI). Even with no change, so many rows show some by chance.",
    ),
    scorePsi != null &&
      h("p", {}, "The score: PSI ", h("b", {}, number(scorePsi)), scoreMoved ? ". It has drifted." : "."),
    table("Drift", ["Column", "Drift", "PSI", "By chance"], columns.map(cells), 2),
  );
}
