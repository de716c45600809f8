// The form that audits a column of decisions made elsewhere.

import { card, h, heading } from "../dom.js";
import { bookPart } from "../forms/book.js";
import { choices } from "../forms/controls.js";
import { Draft } from "../forms/draft.js";
import { groupsPart } from "../forms/groups.js";
import { headingsPart } from "../forms/headings.js";
import { decisionsPart, outcomesPart } from "../forms/meanings.js";
import { FORMATS_READ, Picker, storedDatasets } from "../forms/picker.js";
import { SpecForm } from "../forms/spec.js";
import { LABELS } from "../labels.js";
import { specs } from "../words.js";

/** What both kinds of audit ask about their rows. */
export function samplingPart(spec) {
  const options = [
    ["true", "Everyone, or a fair sample", "Those who were turned down are among them."],
    ["false", "A selection", "Such as the approved alone. The verdict cannot then be “met”."],
  ];
  // Nothing is chosen at first: a verdict of "met" depends on this answer, so the user has to give it.
  spec.add(choices("is_population", LABELS.is_population, "radio", options, { required: true }));
  return { toSpec: (values) => ({ is_population: values.is_population === "true" }) };
}

export async function newAuditPage(signal) {
  const draft = new Draft();
  const stored = await storedDatasets(signal);
  const file = new Picker("dataset", "File of decisions", stored, { required: true, hint: FORMATS_READ });
  const parts = [decisionsPart, outcomesPart, bookPart, samplingPart, groupsPart, headingsPart("dataset")];
  const spec = new SpecForm(specs.decisionAudit, parts);
  spec.add(file);
  const {
    decision,
    decisions,
    undecided,
    is_population: sampling,
    label,
    positive_label: favourable,
    outcomes,
  } = spec.f;
  const steps = [
    card("Decisions", spec.layout(["decisions"], { first: [decision, decisions, undecided] })),
    card("Outcomes", spec.layout(["outcome"], { first: [label, favourable, outcomes] })),
    card("The rows", spec.layout(["rows", "population"], { first: [sampling, spec.f.time.note] })),
    card("Who is compared", spec.layout(["groups"])),
    card("Fairness", spec.layout(["fairness"])),
  ];
  const submit = async (options) => {
    location.hash = `#/audits/${(await draft.start("audits", options, signal)).id}`;
  };
  await draft.restore(spec.fields);
  const aboutFile = h("div", {}, spec.absent, spec.f.headings.element);
  const layout = h("div", { class: "stages" }, card("Data", file.element, aboutFile), steps);
  const whole = spec.element({ file, steps: [aboutFile, ...steps], layout, verb: "Run the audit", submit });
  draft.watch(whole, spec.fields);
  return [heading("Audit decisions", "Measure a scorecard or any other model from a column of its decisions."), whole];
}
