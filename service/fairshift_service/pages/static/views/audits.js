// The list of audits, and one audit's page.

import { get } from "../api.js";
import { card, h, heading, link, linkButton, small } from "../dom.js";
import { deleteButton, listing } from "../listing.js";
import { badge, verdictCard, warningList } from "../verdict.js";
import { against, count, criteria, joined, metrics, otherQuestion, percent, shortId, subject, when } from "../words.js";
import { comparisons, drift, groups, outcomes, periods } from "./audit-tables.js";

const title = ({ model_id: model, model_name: name, spec }) =>
  model ? `${name ?? `Model ${shortId(model)}`} on new rows` : subject({ ...spec, label: spec.decision });
const particulars = (audit) =>
  joined(
    audit.dataset_name,
    count(audit.metrics.rows, "row"),
    audit.favourable !== null && `favourable: ${audit.favourable}`,
    audit.model_id && otherQuestion(audit),
  );

export async function auditsPage(signal) {
  const cells = (audit) => [
    [link(`#/audits/${audit.id}`, title(audit)), small(particulars(audit))],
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
  const { metrics: measured, model_id: model, warnings } = audit;
  const weightless = audit.weightless_rows ? `, without ${count(audit.weightless_rows)} of weight 0` : "";
  const selected = ["Selected", percent(measured.selection_rate), `of ${count(measured.rows, "row")}${weightless}`];
  return [
    heading(
      title(audit),
      joined(`Audit ${shortId(id)}`, particulars(audit), criteria[audit.criterion].name, when(audit.created_at)),
      model && linkButton(`#/models/${model}`, "Go to the model"),
    ),
    verdictCard(audit, { caption: "Verdict", rows: "audited rows", more: selected }),
    warnings.length > 0 && card("Warnings", warningList(warnings)),
    [comparisons, periods, outcomes, drift, groups].map((part) => part(audit)),
    h("div", { class: "submit" }, deleteButton(`audits/${id}`, "Delete this audit?", "#/audits")),
  ];
}
