// A model's audits over time, and the form that adds one.

import { get, post } from "../api.js";
import { card, fill, h, link, muted, table } from "../dom.js";
import { form, Problem } from "../form.js";
import { Picker, storedDatasets } from "../picker.js";
import { badge, verdictOf } from "../verdict.js";
import { count, disparity, metrics, number, when } from "../words.js";
import { auditChart } from "./audit-chart.js";
import { samplingField } from "./new-audit.js";

/** The section; and a notice for the top of the page, so that the verdict at training never hides a later one. */
export async function modelAudits(model, signal) {
  const path = `models/${model.id}/audits`;
  const notice = h("div", { role: "status" });
  const history = h("div");
  const update = async () => {
    const { items, next_cursor: older } = await get(path, { query: { limit: 200 }, signal });
    if (!items.length)
      return fill(history, muted("None yet. Check the model on recent applicants, with or without outcomes."));
    const [last] = items;
    const summary = link(`#/audits/${last.id}`, `Latest audit, ${when(last.created_at)}`);
    fill(
      notice,
      h(
        "div",
        { class: `card notice ${verdictOf(last).colour}` },
        badge(last),
        " ",
        summary,
        h("p", {}, last.verdict.summary),
      ),
    );
    return fill(history, auditChart(items), auditTable(items), older && muted(`These are the latest ${items.length}.`));
  };
  const [stored] = await Promise.all([storedDatasets(signal), update()]);
  const hint = `With the model's inputs and ${model.protected.join(", ")}.`;
  const rows = new Picker("dataset", "New rows", stored, { required: true, hint });
  const sampling = samplingField();
  const submit = async (values) => {
    try {
      await post(path, { dataset: values.dataset, is_population: values.is_population === "true" }, { signal });
    } catch (error) {
      throw Problem.at("dataset", error.message);
    }
    await update();
    history.scrollIntoView({ block: "nearest" });
  };
  const adding = form([rows, sampling], "Run the audit", submit, [rows.element, sampling.element]);
  return { notice, element: card("Audits", history, h("h3", {}, "Run a new audit"), adding) };
}

function auditTable(audits) {
  const cells = (audit) => [
    link(`#/audits/${audit.id}`, when(audit.created_at)),
    badge(audit),
    audit.drift.length ? `${audit.drift[0].name} (${number(audit.drift[0].psi)})` : "–",
    number(...disparity(audit.metrics, audit.criterion)),
    count(audit.metrics.rows),
  ];
  const metric = metrics[audits[0].verdict.metric].name;
  return table("Audits", ["Audit", "Verdict", "Largest drift (PSI)", metric, "Rows"], audits.map(cells), 3);
}
