// A model's audits over time, and the form that adds one.

import { get, post } from "../api.js";
import { card, fill, h, link, muted, small, table } from "../dom.js";
import { toggle } from "../forms/controls.js";
import { criterionFields } from "../forms/criterion.js";
import { form, grid, onEdit } from "../forms/form.js";
import { groupFields } from "../forms/groups.js";
import { Picker, storedDatasets } from "../forms/picker.js";
import { absentColumns } from "../forms/roles.js";
import { checkOf, copySpec, fieldsOf, isDefault, revealAnswers, specOf } from "../forms/spec.js";
import { badge, verdictOf, warningList } from "../verdict.js";
import { count, defaults, disparity, joined, metrics, number, otherQuestion, when } from "../words.js";
import { auditChart } from "./audit-chart.js";
import { auditedRows } from "./new-audit.js";

/** The section; and a notice for the top of the page, so that the verdict at training never hides a later one. */
export async function modelAudits(model, signal) {
  const path = `models/${model.id}/audits`;
  const notice = h("div", { role: "status" });
  const history = h("div");
  const update = async () => {
    const { items, next_cursor: older } = await get(path, { query: { limit: 200 }, signal });
    if (!items.length)
      return fill(history, muted("None yet. Check the model on recent applicants, with or without outcomes."));
    const series = items.filter((audit) => !otherQuestion(audit));
    // An audit by a looser limit, or of other groups, must not hide the latest one that asks what training asked.
    fill(notice, [...new Set([items[0], series[0]])].filter(Boolean).map(latest));
    const cut = older && muted(`These are the latest ${items.length}.`);
    return fill(history, series.length > 0 && auditChart(series), auditTable(items), cut);
  };
  const [stored] = await Promise.all([storedDatasets(signal), update()]);
  const submit = async (spec) => {
    await post(path, spec, { signal });
    await update();
    history.scrollIntoView({ block: "nearest" });
  };
  return {
    notice,
    element: card("Audits", history, h("h3", {}, "Run a new audit"), await auditForm(model, stored, submit)),
  };
}

function latest(audit) {
  const title = joined(`Latest audit, ${when(audit.created_at)}`, otherQuestion(audit));
  const top = [badge(audit), " ", link(`#/audits/${audit.id}`, title)];
  return h("div", { class: `card notice ${verdictOf(audit).colour}` }, top, h("p", {}, audit.verdict.summary));
}

async function auditForm(model, stored, run) {
  const hint = `With the model's inputs and ${model.protected.join(", ")}.`;
  const file = new Picker("dataset", "New rows", stored, {
    required: true,
    hint,
    answersFor: model.inputs.map(({ name }) => name),
  });
  const other = toggle(
    "other",
    "Ask another question than in training",
    "Other groups, such as age where the model was held fair by sex, or another limit.",
  );
  const [rows, groups, fairness] = [auditedRows(), groupFields(), criterionFields()];
  const own = { fields: [file, other], toSpec: () => ({ other: undefined }) };
  const trained = { combine: "crossed", ...model.provenance.spec }; // the first release always crossed
  await copySpec([rows, groups, fairness], trained);
  const [review, absent] = [h("div", {}, groups.layout, grid(...fairness.fields)), h("div", { role: "status" })];
  const details = h("div", {}, absent, rows.layout, other.element, review);
  const sections = [own, rows, groups, fairness];
  const submit = (values) => {
    // The service takes an option that is left out from the model's training, so a field that was emptied is sent too.
    const grouping = groups.fields.filter((field) => field.applies || field.name !== "combine");
    const asked = values.other ? [...grouping, ...fairness.fields.filter((field) => field.applies)] : [];
    const unset = [...rows.fields, ...asked].flatMap(({ name }) =>
      name in trained && !isDefault(name, trained[name]) ? [[name, defaults[name]]] : [],
    );
    return run({ ...Object.fromEntries(unset), ...specOf(values.other ? sections : [own, rows], values) });
  };
  const whole = form(fieldsOf(sections), "Run the audit", submit, {
    layout: [file.element, details],
    check: checkOf(sections),
  });
  const refresh = () => {
    details.hidden = !file.chosen;
    review.hidden = !other.read();
    if (!file.chosen) return;
    for (const section of [rows, groups, fairness]) section.refresh(file.chosen, [model.label]);
    fill(absent, warningList(absentColumns(fieldsOf(sections), file.chosen)));
  };
  onEdit(whole, refresh);
  for (const [field, type] of [
    [file, "picked"],
    [other, "change"],
  ]) {
    field.element.addEventListener(type, () => (refresh(), revealAnswers(fieldsOf(sections))));
  }
  refresh();
  return whole;
}

function auditTable(audits) {
  const cells = (audit) => [
    [link(`#/audits/${audit.id}`, when(audit.created_at)), small(joined(audit.dataset_name, otherQuestion(audit)))],
    badge(audit),
    audit.drift.length ? `${audit.drift[0].name} (${number(audit.drift[0].psi)})` : "–",
    number(audit.score_psi),
    [number(...disparity(audit.metrics, audit.criterion)), small(metrics[audit.verdict.metric].name)],
    count(audit.metrics.rows),
  ];
  return table(
    "Audits",
    ["Audit", "Verdict", "Largest drift (PSI)", "Score drift (PSI)", "Estimate", "Rows"],
    audits.map(cells),
    3,
  );
}
