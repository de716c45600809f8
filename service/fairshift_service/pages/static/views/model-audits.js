// A model's record: its audits over time and its sign-off, each with the form that adds to it.

import { card, fill, folded, h } from "../dom.js";
import { bookPart, statusesPart } from "../forms/book.js";
import { toggle } from "../forms/controls.js";
import { groupsPart } from "../forms/groups.js";
import { Picker, storedDatasets } from "../forms/picker.js";
import { isDefault, SpecForm } from "../forms/spec.js";
import { drawn } from "../listing.js";
import { defaults, specs } from "../words.js";
import { samplingPart } from "./new-audit.js";
import { reviewForm } from "./promotion.js";

// As many audits as a chart has room for.
const MOST_AUDITS = 200;

/**
 * The two sections, and for the top of the page the verdict and the rules, under a notice of any later verdict.
 * `onChange` is called after each new audit or review.
 */
export async function modelRecord(model, draft, signal, onChange) {
  const [notice, history, signed] = [h("div", { role: "status" }), h("div"), h("div", { role: "status" })];
  const update = async () => {
    const record = await drawn(`views/models/${model.id}`, { query: { limit: MOST_AUDITS }, signal });
    fill(notice, [...record.querySelectorAll(".notice")]);
    fill(history, record.querySelector("#history"));
    fill(signed, [...record.querySelectorAll("#sign-off > :not(h2)")]);
    return [...record.querySelectorAll("#verdict, #policy")];
  };
  const [stored, atTraining] = await Promise.all([storedDatasets(signal), update()]);
  const [changed, afterReview] = [() => Promise.all([update(), onChange()]), h("div")];
  const submit = async (spec) => {
    await draft.start(`models/${model.id}/audits`, spec, signal);
    await changed();
    history.scrollIntoView({ block: "nearest" });
  };
  return {
    notice,
    atTraining,
    afterReview,
    signOff: card("Sign-off", signed, folded("Review this model", reviewForm(model, changed)), afterReview),
    audits: card("Audits", history, h("h3", {}, "Run a new audit"), await auditForm(model, stored, submit)),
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
  const review = h("div");
  const own = () => ({ refresh: () => (review.hidden = !other.read()), toSpec: () => ({ other: undefined }) });
  const spec = new SpecForm(specs.modelAudit, [own, statusesPart(model), bookPart, samplingPart, groupsPart]);
  spec.add(file, other);
  const inherited = ([name]) => spec.options[name]?.inherited;
  // The first release always crossed.
  const trained = Object.entries({ combine: "crossed", ...model.provenance.spec }).filter(inherited);
  await spec.copy(Object.fromEntries(trained));
  fill(review, spec.layout(["groups"]), spec.layout(["fairness"]));
  const first = [spec.f.is_population, spec.f.statuses, spec.f.time.note];
  const rows = spec.layout(["outcome", "rows", "population"], { first });
  const details = h("div", {}, spec.absent, rows, other.element, review);
  const submit = (options, values) => {
    // The service takes an option that is left out from the model's training, so a field that was emptied is sent too.
    const isAsked = (name) => spec.f[name]?.applies || (values.other && spec.options[name].by_attribute);
    const unset = trained.filter(([name, value]) => isAsked(name) && !isDefault(name, value));
    return run({ ...Object.fromEntries(unset.map(([name]) => [name, defaults[name]])), ...options });
  };
  other.element.addEventListener("change", () => spec.reveal());
  const layout = [file.element, details];
  return spec.element({ file, steps: [details], layout, verb: "Run the audit", submit, taken: [model.label] });
}
