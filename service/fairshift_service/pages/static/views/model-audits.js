// A model's audits over time, and the form that adds one.

import { post } from "../api.js";
import { card, fill, h } from "../dom.js";
import { toggle } from "../forms/controls.js";
import { criterionFields } from "../forms/criterion.js";
import { form, grid, onEdit } from "../forms/form.js";
import { groupFields } from "../forms/groups.js";
import { Picker, storedDatasets } from "../forms/picker.js";
import { absentColumns } from "../forms/roles.js";
import { checkOf, copySpec, fieldsOf, isDefault, revealAnswers, specOf } from "../forms/spec.js";
import { drawn } from "../listing.js";
import { warningList } from "../verdict.js";
import { defaults } from "../words.js";
import { auditedRows } from "./new-audit.js";

// As many audits as a chart has room for.
const MOST_AUDITS = 200;

/** The section, and for the top of the page the verdict at training, with a notice so that it hides no later one. */
export async function modelAudits(model, signal) {
  const [notice, history] = [h("div", { role: "status" }), h("div")];
  const update = async () => {
    const record = await drawn(`views/models/${model.id}`, { query: { limit: MOST_AUDITS }, signal });
    fill(notice, [...record.querySelectorAll(".notice")]);
    fill(history, record.querySelector("#history"));
    return record.querySelector("#verdict");
  };
  const [stored, atTraining] = await Promise.all([storedDatasets(signal), update()]);
  const submit = async (spec) => {
    await post(`models/${model.id}/audits`, spec, { signal });
    await update();
    history.scrollIntoView({ block: "nearest" });
  };
  return {
    notice,
    atTraining,
    element: card("Audits", history, h("h3", {}, "Run a new audit"), await auditForm(model, stored, submit)),
  };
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
