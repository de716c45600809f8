// The form that audits a column of decisions made elsewhere.

import { post } from "../api.js";
import { criterionFields } from "../criterion.js";
import { card, h, heading } from "../dom.js";
import { choices, form, grid, select } from "../form.js";
import { outcomeFields } from "../outcomes.js";
import { Picker, storedDatasets } from "../picker.js";
import { columnOptions, valueOptions } from "../reading.js";

/** Nothing is chosen at first: a verdict of "met" depends on this answer, so the user has to give it. */
export function samplingField() {
  const options = [
    ["true", "Everyone, or a fair sample", "Those who were turned down are among them."],
    ["false", "A selection", "Such as the approved alone. The verdict cannot then be “met”."],
  ];
  return choices("is_population", "Who is in these rows?", "radio", options, { required: true });
}

export async function newAuditPage(signal) {
  const needed = { blank: "Choose…", required: true };
  const rows = new Picker("dataset", "File of decisions", await storedDatasets(signal), { required: true });
  const decision = select("decision", "Decision column", [], needed);
  const approved = select("positive_decision", "Favourable decision", [], needed);
  const label = select("label", "Outcome column", [], {
    blank: "None",
    hint: "Optional. It may be empty for the declined.",
  });
  const outcomes = outcomeFields("Favourable outcome");
  const { favourable, meanings } = outcomes;
  const groups = choices("protected", "Groups", "checkbox", [], {
    required: true,
    hint: "Several columns are crossed.",
  });
  const sampling = samplingField();
  const fairness = criterionFields();
  const steps = [
    card(
      "Decisions and groups",
      grid(decision, approved, label, favourable),
      [meanings, groups, sampling].map((field) => field.element),
    ),
    card("Fairness", grid(...fairness.fields)),
  ];
  const submit = async ({ outcomes: lists, ...values }) => {
    const spec = { ...values, ...lists, is_population: values.is_population === "true" };
    const audit = await post("audits", spec, { signal });
    location.hash = `#/audits/${audit.id}`;
  };
  const fields = [rows, decision, approved, label, favourable, meanings, groups, sampling, ...fairness.fields];
  const whole = form(fields, "Run the audit", submit, h("div", { class: "steps" }, card("Data", rows.element), steps));
  const offerValues = () => {
    approved.offer(valueOptions(rows.chosen, decision.read()));
    approved.element.hidden = approved.control.length < 2;
    outcomes.offer(rows.chosen, label.read());
  };
  const offerColumns = () => {
    for (const step of steps) step.hidden = !rows.chosen;
    if (!rows.chosen) return;
    for (const field of [decision, label, groups]) field.offer(columnOptions(rows.chosen));
    offerValues();
  };
  whole.addEventListener("picked", offerColumns);
  whole.addEventListener("change", fairness.refresh);
  for (const column of [decision, label]) column.control.addEventListener("change", offerValues);
  offerColumns();
  fairness.refresh();
  return [heading("Audit decisions", "Measure a scorecard or any other model from a column of its decisions."), whole];
}
