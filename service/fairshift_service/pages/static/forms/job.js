// The form that describes a model to train. A job starts from it, and so does a search.

import { card, fill, folded, h } from "../dom.js";
import { LABELS } from "../labels.js";
import { mistake, Problem } from "../problem.js";
import { warningList } from "../verdict.js";
import { choices, select, text, toggle } from "./controls.js";
import { criterionFields } from "./criterion.js";
import { form, grid, onEdit } from "./form.js";
import { groupFields } from "./groups.js";
import { inputFields } from "./inputs.js";
import { learnerFields } from "./learner.js";
import { outcomeFields } from "./meanings.js";
import { numeric } from "./numbers.js";
import { FORMATS_READ, Picker, storedDatasets } from "./picker.js";
import { populationFields } from "./population.js";
import { columnMenuOptions, columnOptions } from "./reading.js";
import { absentColumns, rowFields } from "./roles.js";
import { checkOf, copySpec, fieldsOf, revealAnswers, specOf } from "./spec.js";

const GUARANTEES = { estimated: "Leave headroom for a shift", worst_case: "Hold the limit for every shift within ρ" };

/**
 * `path` is the collection that the spec is posted to. `earlier` fetches a job or a search to start from, and is not called when
 * the `draft` has answers. `extra` is a further section, with a `title`.
 */
export async function jobForm({ signal, draft, path, verb, earlier, extra }) {
  const stored = await storedDatasets(signal);
  const f = ownFields(stored);
  const outcomes = outcomeFields(LABELS.positive_label, "The outcome that a person would want.");
  const rows = rowFields("Optional. The model is then checked on the latest rows, and period by period.");
  const [inputs, groups, fairness, model] = [inputFields(), groupFields(), criterionFields(), learnerFields()];
  const population = populationFields(stored, inputs.ignore, groups.recorded);
  const own = { fields: [...Object.values(f), rows.time, rows.weight], check: twoCutOffs };
  const sections = [own, outcomes, inputs, groups, population, fairness, model, extra].filter(Boolean);
  const fields = fieldsOf(sections);
  const steps = [
    card(
      "Outcome and inputs",
      grid(f.label, outcomes.favourable, rows.time),
      outcomes.meanings.element,
      inputs.layout,
      folded("Some rows stand for several applicants", grid(rows.weight)),
    ),
    card("Who is compared", groups.layout),
    card("The population", population.layout),
    card(
      "Fairness and model",
      grid(...fairness.fields),
      grid(model.learner, f.rate, f.name),
      model.layout,
      f.frontier.element,
      folded("More options", grid(f.cost, f.rho, f.guarantee, f.seed), f.causes.element, f.other.element),
    ),
    ...(extra ? [card(extra.title, extra.layout)] : []),
  ];
  const absent = h("div", { role: "status" });
  const submit = async ({ other = {}, ...values }) => {
    const spec = specOf(sections, values);
    const twice = Object.keys(other).find((name) => Object.hasOwn(spec, name));
    if (twice) {
      const { label = twice } = fields.find((field) => field.name === twice) ?? {};
      throw Problem.at("other", `The form already sets this under “${label}”. Give it in one place.`);
    }
    location.hash = `#/${path}/${(await draft.start(path, { ...spec, ...other }, signal)).id}`;
  };
  const layout = h("div", { class: "steps" }, card("Training data", f.train.element, absent), steps);
  const whole = form(fields, verb, submit, { layout, check: checkOf(sections) });

  const refresh = () => {
    const { chosen } = f.train;
    for (const step of steps) step.hidden = !chosen;
    if (!chosen) return fill(absent);
    f.label.offer(columnMenuOptions(chosen));
    const label = f.label.read();
    outcomes.refresh(chosen, label);
    for (const section of [rows, inputs, groups, population, fairness, model]) section.refresh(chosen, [label]);
    extra?.refresh(chosen, [label], { criterion: fairness.criterion.read(), hasRate: Boolean(f.rate.draft()) });
    f.causes.offer(columnOptions(chosen, [label]));
    f.frontier.showIf(!extra);
    for (const field of [f.guarantee, f.causes]) field.showIf(population.knowledge.read() === "nothing");
    fill(absent, warningList(absentColumns(fields, chosen)));
  };
  if (!(await draft.restore(fields)) && earlier) {
    const {
      name,
      spec: { algorithm, ...spec },
    } = await earlier();
    f.name.write(name);
    // Any other algorithm follows from what is known of the population.
    const other = await copySpec(sections, algorithm?.startsWith("paper:") ? { ...spec, algorithm } : spec);
    if (Object.keys(other).length) f.other.write(JSON.stringify(other));
  }
  const show = () => (refresh(), revealAnswers(fields));
  show();
  f.train.element.addEventListener("picked", show);
  onEdit(whole, refresh);
  draft.watch(whole, fields);
  return whole;
}

function ownFields(stored) {
  return {
    train: new Picker("train", LABELS.train, stored, {
      required: true,
      hint: `One row for each person, with the outcome where it is known. ${FORMATS_READ}`,
    }),
    label: select("label", LABELS.label, [], {
      blank: "Choose…",
      required: true,
      hint: "What the model predicts.",
      answersFor: ["positive_label"],
    }),
    name: text("name", "Name", { hint: "Optional. Lists, audits and the report show it." }),
    frontier: toggle("frontier", LABELS.frontier, "This takes several times as long."),
    rate: numeric("selection_rate", LABELS.selection_rate, {
      placeholder: "Not set",
      hint: "Such as 0.6. Give the old policy's, to compare with it.",
    }),
    cost: numeric("cost_ratio", LABELS.cost_ratio, {
      hint: "A wrong approval's cost over a wrong refusal's. In place of a share to select.",
    }),
    rho: numeric("rho", LABELS.rho, { hint: "How far the sample's weights may be off." }),
    guarantee: select("guarantee", LABELS.guarantee, Object.entries(GUARANTEES)),
    seed: numeric("seed", LABELS.seed),
    causes: choices("selection_features", LABELS.selection_features, "checkbox"),
    other: text("other", "Other options, as JSON", {
      tag: "textarea",
      placeholder: '{"clusters": 100}',
      hint: "Any other field of the job's spec, such as population_shares.",
      parse: parseObject,
    }),
  };
}

function twoCutOffs({ selection_rate: rate, cost_ratio: cost = 1 }) {
  const message = `“${LABELS.selection_rate}” already sets the cut-off. Leave one of the two empty.`;
  return rate && cost !== 1 ? [["cost_ratio", message]] : [];
}

function parseObject(typed) {
  let value;
  try {
    value = JSON.parse(typed);
  } catch (error) {
    throw mistake(`This is not JSON: ${error.message}`);
  }
  if (!typed.startsWith("{")) throw mistake("Give one JSON object, in braces.");
  return value;
}
