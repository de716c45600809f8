// The list of audits, and one audit's page.

import { get } from "../api.js";
import { card, h, heading, link, linkButton, muted, small, table } from "../dom.js";
import { deleteButton, listing } from "../listing.js";
import { badge, keyFigures, verdictCard, warningList } from "../verdict.js";
import { against, count, criteria, groupName, metrics, number, percent, shortId, when } from "../words.js";

// The usual thresholds of the population stability index.
const [SLIGHT_PSI, LARGE_PSI] = [0.1, 0.25];

const title = ({ model_id: model, spec }) =>
  model ? `Model ${shortId(model)} on new rows` : `${spec.decision} by ${spec.protected.join(" × ")}`;

export async function auditsPage(signal) {
  const cells = (audit) => [
    [link(`#/audits/${audit.id}`, title(audit)), small(count(audit.metrics.rows, "row"))],
    badge(audit),
    [against(audit.verdict.estimate, audit.verdict.limit), small(metrics[audit.verdict.metric].name)],
    when(audit.created_at),
  ];
  const empty = {
    title: "No audits yet",
    text: "Audit decisions made elsewhere here, or a trained model on its own page.",
  };
  return [
    heading(
      "Audits",
      "Checks of real decisions on new rows.",
      linkButton("#/audits/new", "Audit decisions", "primary"),
    ),
    await listing("audits", {
      signal,
      name: "Audits",
      headings: ["Audit", "Verdict", "Estimate", "Run"],
      cells,
      empty,
    }),
  ];
}

export async function auditPage(signal, id) {
  const audit = await get(`audits/${id}`, { signal });
  const { metrics: measured, model_id: model, warnings, drift } = audit;
  const { accuracy } = measured;
  const selected = ["Selected", percent(measured.selection_rate), `of ${count(measured.rows, "row")}`];
  const psi = drift.map((column) => [
    column.name,
    column.psi > LARGE_PSI ? "Large" : column.psi < SLIGHT_PSI ? "None or slight" : "Moderate",
    number(column.psi),
  ]);
  return [
    heading(
      title(audit),
      `Audit ${shortId(id)} · ${criteria[audit.criterion].name} · ${when(audit.created_at)}`,
      model && linkButton(`#/models/${model}`, "Go to the model"),
    ),
    verdictCard(audit, { caption: "Verdict", rows: "audited rows", more: selected }),
    warnings.length > 0 && card("Warnings", warningList(warnings)),
    outcomes(audit),
    card(
      "Groups",
      [measured, ...measured.by_column].map((gaps) => groupTable(gaps, accuracy !== null)),
    ),
    psi.length > 0 &&
      card(
        "Drift",
        muted("Each column against the population that the model was made for, as a population stability index."),
        table("Drift", ["Column", "Drift", "PSI"], psi, 2),
      ),
    h("div", { class: "submit" }, deleteButton(`audits/${id}`, "Delete this audit?", "#/audits")),
  ];
}

/** What needs outcomes: of all the rows, or of those that have one. */
function outcomes({ metrics: all, with_outcomes: some }) {
  const known = some ?? all;
  if (known.accuracy === null) return null;
  const rows = some ? "the loans with an outcome" : "these rows";
  const figures = [
    ["Rows with an outcome", count(known.rows), `of ${count(all.rows)}`],
    [`Bad rate of ${rows}`, percent(known.bad_outcome_rate), "among those with a favourable decision"],
    known.auc !== null && [`AUC on ${rows}`, number(known.auc), "how well the score ranks them"],
    !some && ["Accuracy on these rows", percent(known.accuracy), "decisions that match the outcome"],
  ];
  const cells = (group) => [groupName(group.group), count(group.rows), percent(group.bad_outcome_rate)];
  return card(
    some ? "Loans that have an outcome" : "Outcomes",
    some && muted("These rows are a selection. Their figures are not those of all applicants, or of all approvals."),
    keyFigures(figures.filter(Boolean)),
    table(
      "Outcomes by group",
      ["Group", "Rows with an outcome", "Bad rate of their approvals"],
      known.groups.map(cells),
      1,
    ),
  );
}

function groupTable({ name = "Group", groups }, hasOutcomes) {
  const errors = hasOutcomes
    ? { true_positive_rate: "True positive rate", false_positive_rate: "False positive rate" }
    : {};
  const cells = (group) => [
    groupName(group.group),
    count(group.rows),
    percent(group.selection_rate, group.selection_rate_interval),
    number(group.impact_ratio, group.impact_ratio_interval),
    ...Object.keys(errors).map((rate) => percent(group[rate])),
  ];
  return table(name, [name, "Rows", "Selection rate", "Impact ratio", ...Object.values(errors)], groups.map(cells), 1);
}
