// The list of audits, and one audit's page.

import { get } from "../api.js";
import { footer, heading, link, linkButton, small } from "../dom.js";
import { deleteButton, listing, savedReport } from "../listing.js";
import { auditBadge, lossesMark } from "../verdict.js";
import { against, auditNotes, count, criteria, joined, madeBy, shortId, subject, when } from "../words.js";

const title = ({ model_id: model, model_name: name, spec }) =>
  model ? `${name ?? `Model ${shortId(model)}`} on new rows` : subject({ ...spec, label: spec.decision });
const particulars = (audit) =>
  joined(
    audit.dataset_name,
    count(audit.metrics.rows, "row"),
    madeBy(audit),
    audit.favourable !== null && `favourable: ${audit.favourable}`,
    auditNotes(audit),
  );

export async function auditsPage(signal) {
  const columns = {
    Audit: (audit) => [link(`#/audits/${audit.id}`, title(audit)), small(particulars(audit))],
    Verdict: (audit) => [auditBadge(audit), lossesMark(audit.backtest?.status)],
    Estimate: ({ verdict, criterion }) => [
      against(verdict.estimate, verdict.limit),
      small(criteria[criterion].metric_title),
    ],
    Run: (audit) => when(audit.created_at),
  };
  const empty = ["No audits yet", "Audit decisions made elsewhere here, or a trained model on its own page."];
  const start = linkButton("#/audits/new", "Audit decisions", "primary");
  return [
    heading("Audits", "Checks of real decisions on new rows.", start),
    await listing("audits", { signal, name: "Audits", columns, empty }),
  ];
}

export async function auditPage(signal, id) {
  const audit = await get(`audits/${id}`, { signal });
  const about = [`Audit ${shortId(id)}`, particulars(audit), criteria[audit.criterion].title, when(audit.created_at)];
  return [
    heading(title(audit), joined(about), audit.model_id && linkButton(`#/models/${audit.model_id}`, "Go to the model")),
    await savedReport(
      "audits",
      id,
      signal,
      audit.comparisons.length ? { "Comparisons as CSV": "comparisons.csv" } : {},
    ),
    footer(deleteButton(`audits/${id}`, "Delete this audit?", "#/audits")),
  ];
}
