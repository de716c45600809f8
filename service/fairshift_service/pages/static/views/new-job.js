// The form that starts a job, empty or filled in from an earlier one.

import { get, post } from "../api.js";
import { criterionFields } from "../criterion.js";
import { card, fill, folded, h, heading } from "../dom.js";
import { choices, form, grid, numeric, Problem, select, text, toggle } from "../form.js";
import { outcomeFields } from "../outcomes.js";
import { Picker, storedDatasets } from "../picker.js";
import { columnOptions } from "../reading.js";
import { count, defaults, learners, shortId, usualDeclinedOdds } from "../words.js";

const KNOWLEDGE = [
  ["file", "I have a file of everyone", "All who applied, selected or not. It needs no outcomes."],
  ["everyone", "This file holds everyone", "Only those who were selected have an outcome."],
  ["nothing", "I have only the sample", "The report cannot then show fairness without an assumption."],
];
const GUARANTEES = { estimated: "Leave headroom for a shift", worst_case: "Hold the limit for every shift within ρ" };

export async function newJobPage(signal, earlierId) {
  const fairness = criterionFields();
  const outcomes = outcomeFields("Favourable value", "The outcome that a person would want.");
  const f = makeFields(await storedDatasets(signal), outcomes);
  const fields = [...Object.values(f), ...fairness.fields];
  const inputs = folded("Leave out columns", f.ignore.element);
  const more = grid(f.cost, f.rho, f.guarantee, f.seed);
  const steps = [
    card(
      "Outcome and groups",
      grid(f.label, f.favourable),
      f.meanings.element,
      f.drop.element,
      f.groups.element,
      inputs,
    ),
    card(
      "The population",
      f.knowledge.element,
      f.population.element,
      grid(f.incumbent, f.lottery, f.odds),
      f.test.element,
      f.fairTest.element,
    ),
    card(
      "Fairness and model",
      grid(...fairness.fields, f.rate, f.learner),
      f.frontier.element,
      folded("More options", more, f.causes.element, f.other.element),
    ),
  ];
  const submit = async (values) => {
    location.hash = `#/jobs/${(await post("jobs", specOf(values), { signal })).id}`;
  };
  const whole = form(
    fields,
    "Start the job",
    submit,
    h("div", { class: "steps" }, card("Training data", f.train.element), steps),
  );
  const refresh = (event) => {
    for (const step of steps) step.hidden = !f.train.chosen;
    if (f.train.chosen && (event?.target === f.train.element || event?.target === f.label.control)) {
      offerColumns(f);
      outcomes.offer(f.train.chosen, f.label.read());
    }
    showWhatApplies(f);
    fairness.refresh();
  };
  for (const type of ["change", "picked"]) whole.addEventListener(type, refresh);
  if (earlierId) await copySpec((await get(`jobs/${earlierId}`, { signal })).spec, f, fields, outcomes);
  refresh();
  const lead = earlierId
    ? `Filled in from job ${shortId(earlierId)}.`
    : "From past outcomes to a model and its report.";
  return [heading("New job", lead), whole];
}

function makeFields(stored, { favourable, meanings }) {
  const optional = (name, label, hint) => numeric(name, label, { placeholder: defaults[name] ?? "Not set", hint });
  return {
    train: new Picker("train", "Training file", stored, {
      required: true,
      hint: "One row for each person, with the outcome where it is known. CSV, Excel, Parquet or JSON.",
    }),
    label: select("label", "Outcome column", [], {
      blank: "Choose…",
      required: true,
      hint: "What the model predicts.",
    }),
    favourable,
    meanings,
    drop: toggle("unlabelled", "Leave out the rows that have no outcome"),
    groups: choices("protected", "Groups", "checkbox", [], {
      required: true,
      hint: "Several columns are crossed. They are never inputs of the model.",
    }),
    ignore: choices("ignore", "Columns to leave out", "checkbox", [], {
      hint: "Such as identifiers, and whatever is known only after the outcome.",
    }),
    knowledge: choices("knowledge", "What do you have of the people who were not selected?", "radio", KNOWLEDGE, {
      required: true,
    }),
    population: new Picker("population", "Population file", stored, { required: true }),
    incumbent: select("incumbent", "Column with the old decision", [], {
      blank: "None",
      hint: "With none, whoever has an outcome or an open loan counts as approved. It is never an input.",
    }),
    lottery: select("random_approval", "Column that marks approvals by lot", [], {
      blank: "None",
      hint: "If some of the declined were approved at random, they show how risky the rest are. It is never an input.",
    }),
    odds: numeric("declined_odds", "How much riskier are the declined?", {
      hint: "Their odds of going bad, as a multiple of those of approved people who look the same. Lenders use 2 to 4.",
    }),
    test: new Picker("test", "Test file", stored, {
      hint: "Optional. Rows with outcomes that the model does not learn from.",
    }),
    fairTest: toggle(
      "test_is_population",
      "The test rows are an unbiased sample of the population",
      "Not so if they were split off the training rows.",
    ),
    learner: select("learner", "Model", Object.entries(learners)),
    frontier: toggle("frontier", "Also show what other limits would cost", "This takes several times as long."),
    rate: optional("selection_rate", "Share to select", "Such as 0.6. Give the old policy's, to compare with it."),
    cost: optional(
      "cost_ratio",
      "Cost ratio",
      "A wrong approval's cost over a wrong refusal's. In place of a share to select.",
    ),
    rho: optional("rho", "Radius ρ", "How far the sample's weights may be off."),
    guarantee: select("guarantee", "Guarantee", Object.entries(GUARANTEES)),
    seed: optional("seed", "Seed"),
    causes: choices("selection_features", "Columns that selection depended on", "checkbox"),
    other: text("other", "Other options, as JSON", {
      tag: "textarea",
      placeholder: '{"monotone": {"income": "increasing"}}',
      hint: "Any other field of the job's spec, such as population_shares.",
      parse: parseObject,
    }),
  };
}

function offerColumns(f) {
  const { chosen } = f.train;
  f.label.offer(columnOptions(chosen).map(([name, , values]) => [name, `${name} (${values})`]));
  const others = columnOptions(chosen, [f.label.read()]);
  for (const field of [f.groups, f.ignore, f.causes, f.incumbent, f.lottery]) field.offer(others);
}

function showWhatApplies(f) {
  const knowledge = f.knowledge.read();
  const label = f.train.chosen?.dataset.columns.find((column) => column.name === f.label.read());
  f.drop.element.hidden = !label?.missing || knowledge === "everyone";
  fill(
    f.drop.hint,
    `${count(label?.missing ?? 0, "row")}. If they are the unselected, say below that this file holds everyone.`,
  );
  f.population.element.hidden = knowledge !== "file";
  f.incumbent.element.hidden = f.lottery.element.hidden = knowledge !== "everyone";
  if (knowledge !== "everyone") leaveOut(f, [f.incumbent, f.lottery]);
  f.odds.element.hidden = !["file", "everyone"].includes(knowledge) || Boolean(f.lottery.read());
  f.odds.control.placeholder = defaultOdds(knowledge);
  f.fairTest.element.hidden = !f.test.chosen;
  f.guarantee.element.hidden = f.causes.element.hidden = knowledge !== "nothing";
}

/** Columns that were named in fields which no longer apply must not become inputs unseen. */
function leaveOut(f, fields) {
  const columns = fields.flatMap((field) => field.read() ?? []);
  if (!columns.length) return;
  f.ignore.write([...(f.ignore.read() ?? []), ...columns]);
  f.ignore.reveal();
  for (const field of fields) field.write(undefined);
}

const defaultOdds = (knowledge) => (knowledge === "everyone" ? usualDeclinedOdds : 1);

function parseObject(typed) {
  let value;
  try {
    value = JSON.parse(typed);
  } catch (error) {
    throw Problem.at("other", `This is not JSON: ${error.message}`);
  }
  if (!typed.startsWith("{")) throw Problem.at("other", "Give one JSON object, in braces.");
  return value;
}

const isDefault = (name, value) => JSON.stringify(value) === JSON.stringify(defaults[name]);

/** Defaults are left out, because the service refuses any option that its algorithm would not read. */
function specOf({ knowledge, unlabelled, other = {}, outcomes, ...values }) {
  Object.assign(values, outcomes);
  if (knowledge === "everyone" || unlabelled) values.unlabelled = unlabelled ? "drop" : "unselected";
  const spec = Object.fromEntries(Object.entries(values).filter(([name, value]) => !isDefault(name, value)));
  const twice = Object.keys(other).find((name) => Object.hasOwn(spec, name));
  if (twice) throw Problem.at("other", `The form already sets ${twice}. Give it in one place.`);
  return { ...spec, ...other };
}

async function copySpec({ train, population, test, label, unlabelled, ...rest }, f, fields, outcomes) {
  const { positive_label, negative_label, pending_label, ...options } = rest;
  await Promise.all([f.train.write(train), f.population.write(population), f.test.write(test)]);
  if (f.train.chosen) {
    offerColumns(f);
    f.label.write(label);
    offerColumns(f);
    outcomes.copy(f.train.chosen, label, { positive_label, negative_label, pending_label });
  }
  f.knowledge.write(population ? "file" : unlabelled === "unselected" ? "everyone" : "nothing");
  f.drop.write(unlabelled === "drop");
  if (!options.algorithm.startsWith("paper:")) delete options.algorithm; // it follows from what is known
  // A stored spec holds the default odds too. As a choice, they would be refused beside population_shares.
  if (options.declined_odds === defaultOdds(f.knowledge.read())) delete options.declined_odds;
  const other = {};
  for (const [name, value] of Object.entries(options).filter((option) => !isDefault(...option))) {
    const field = fields.find((each) => each.name === name);
    if (field) {
      field.write(value);
    } else {
      other[name] = value;
      f.other.write(JSON.stringify(other));
    }
    (field ?? f.other).reveal(); // an option that was carried over must not hide in a fold
  }
}
