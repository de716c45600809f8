// The form that audits a column of decisions made elsewhere.

import { post } from "../api.js";
import { card, fill, folded, h, heading } from "../dom.js";
import { choices, select } from "../forms/controls.js";
import { criterionFields } from "../forms/criterion.js";
import { Draft } from "../forms/draft.js";
import { form, grid, onEdit } from "../forms/form.js";
import { groupFields } from "../forms/groups.js";
import { decisionFields, outcomeFields } from "../forms/meanings.js";
import { FORMATS_READ, Picker, storedDatasets } from "../forms/picker.js";
import { columnOptions } from "../forms/reading.js";
import { absentColumns, rowFields } from "../forms/roles.js";
import { checkOf, fieldsOf, revealAnswers, specOf } from "../forms/spec.js";
import { LABELS } from "../labels.js";
import { warningList } from "../verdict.js";

/** What both kinds of audit ask about their rows. */
export function auditedRows() {
  const options = [
    ["true", "Everyone, or a fair sample", "Those who were turned down are among them."],
    ["false", "A selection", "Such as the approved alone. The verdict cannot then be “met”."],
  ];
  // Nothing is chosen at first: a verdict of "met" depends on this answer, so the user has to give it.
  const sampling = choices("is_population", LABELS.is_population, "radio", options, { required: true });
  const { time, weight, refresh } = rowFields("Optional. The figures are then also given period by period.");
  return {
    fields: [sampling, time, weight],
    layout: [sampling.element, grid(time), folded("Some rows stand for several applicants", grid(weight))],
    refresh,
    toSpec: (values) => ({ is_population: values.is_population === "true" }),
  };
}

export async function newAuditPage(signal) {
  const draft = new Draft();
  const file = new Picker("dataset", "File of decisions", await storedDatasets(signal), {
    required: true,
    hint: FORMATS_READ,
  });
  const decision = select("decision", LABELS.decision, [], {
    blank: "Choose…",
    required: true,
    answersFor: ["positive_decision"],
  });
  const label = select("label", LABELS.label, [], {
    blank: "None",
    hint: "Optional. It may be empty for the declined.",
  });
  const [decisions, outcomes, rows, groups, fairness] = [
    decisionFields(),
    outcomeFields("Favourable outcome"),
    auditedRows(),
    groupFields(),
    criterionFields(),
  ];
  const sections = [{ fields: [file, decision, label] }, decisions, outcomes, rows, groups, fairness];
  const fields = fieldsOf(sections);
  const steps = [
    card("Decisions", grid(decision), decisions.layout, rows.layout),
    card("Outcomes", grid(label, outcomes.favourable), outcomes.meanings.element),
    card("Who is compared", groups.layout),
    card("Fairness", grid(...fairness.fields)),
  ];
  const submit = async (values) => {
    location.hash = `#/audits/${(await post("audits", specOf(sections, values), { signal })).id}`;
  };
  const absent = h("div", { role: "status" });
  const layout = h("div", { class: "steps" }, card("Data", file.element, absent), steps);
  const whole = form(fields, "Run the audit", submit, { layout, check: checkOf(sections) });
  const refresh = () => {
    const { chosen } = file;
    for (const step of steps) step.hidden = !chosen;
    if (!chosen) return fill(absent);
    for (const field of [decision, label]) field.offer(columnOptions(chosen));
    decisions.refresh(chosen, decision.read());
    outcomes.refresh(chosen, label.read());
    for (const section of [rows, groups, fairness]) section.refresh(chosen, [decision.read(), label.read()]);
    fill(absent, warningList(absentColumns(fields, chosen)));
  };
  await draft.restore(fields);
  refresh();
  revealAnswers(fields);
  onEdit(whole, refresh);
  draft.watch(whole, fields);
  return [heading("Audit decisions", "Measure a scorecard or any other model from a column of its decisions."), whole];
}
