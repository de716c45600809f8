// The form that describes a model to train. A job starts from it, and so does a search.

import { getIfKept } from "../api.js";
import { card, h } from "../dom.js";
import { LABELS } from "../labels.js";
import { mistake, Problem } from "../problem.js";
import { learners, specs } from "../words.js";
import { bookPart } from "./book.js";
import { keyed, lines } from "./collections.js";
import { choices, columnMenu, select, text, toggle } from "./controls.js";
import { groupsPart } from "./groups.js";
import { headingsPart } from "./headings.js";
import { outcomesPart } from "./meanings.js";
import { numberList } from "./numbers.js";
import { FORMATS_READ, Picker, storedDatasets } from "./picker.js";
import { moneyPart, rulesPart, unconfirmedRules } from "./policy.js";
import { populationLayout, populationPart, undecidedPart } from "./population.js";
import { proposalsPart } from "./proposals.js";
import { plainField, SpecForm } from "./spec.js";

const ABOUT_LEARNERS = {
  logistic: "One weight for each column.",
  scorecard: "A table of points, which add up to the decision.",
  boosted_trees: "Often more accurate, and harder to explain.",
  mlp: "The hardest to explain. It cannot be exported as SQL.",
};
const DIRECTIONS = { increasing: "Never lowers the score", decreasing: "Never raises the score" };

/**
 * `path` is the collection that the spec is posted to. `earlier` fetches a job or a search to start from, and is not
 * called when the `draft` has answers. `extra` is a further step: its `options`, its `part`, and what makes its `card`.
 */
export async function jobForm({ signal, draft, path, verb, earlier, extra }) {
  const stored = await storedDatasets(signal);
  const parts = [ownPart(stored), outcomesPart, bookPart, inputsPart, groupsPart, populationPart(stored), modelPart];
  parts.push(undecidedPart, rulesPart(signal), moneyPart, ...(extra ? [extra.part] : []));
  // These two come last, since they act on all other fields. Proposals are withdrawn before any is carried over.
  parts.push(proposalsPart(signal), headingsPart("train"));
  const spec = new SpecForm([...specs.job, ...(extra?.options ?? [])], parts);
  const { f } = spec;
  const firstOfOutcome = [f.label, f.positive_label, f.outcomes, f.time.note];
  const lastOfModel = [f.name, f.points, f.monotone, f.freed, f.directions, f.frontier, f.other];
  const steps = [
    card("Outcome and inputs", spec.layout(["outcome", "inputs", "rows"], { first: firstOfOutcome })),
    card("Who is compared", spec.layout(["groups"])),
    card("The population", populationLayout(spec)),
    card("Rules and money", spec.layout(["policy"], { first: [f.unconfirmed] })),
    card("Fairness and model", spec.layout(["fairness", "model"], { last: lastOfModel })),
    ...(extra ? [extra.card(spec)] : []),
  ];
  const submit = async (options, { other = {} }) => {
    const twice = Object.keys(other).find((name) => Object.hasOwn(options, name));
    const message = `The form already sets this under “${f[twice]?.label ?? twice}”. Give it in one place.`;
    if (twice) throw Problem.at("other", message);
    location.hash = `#/${path}/${(await draft.start(path, { ...options, ...other }, signal)).id}`;
  };

  let failure;
  if (!(await draft.restore(spec.fields)) && earlier) {
    const job = await earlier();
    f.proposals.turnOff();
    f.name.write(job.name);
    // Any other algorithm follows from what is known of the population.
    const algorithm = job.spec.algorithm?.startsWith("paper:") ? job.spec.algorithm : undefined;
    const other = await spec.copy({ ...job.spec, algorithm });
    if (Object.keys(other).length) f.other.write(JSON.stringify(other));
    f.unconfirmed.write(await unconfirmedRules(job, signal));
    if (job.error?.field) failure = new Problem({ status: 422, detail: job.error.message, errors: [job.error] });
    // Its file has been deleted, but its model still knows which columns were categories.
    const model = !f.train.chosen && job.model_id && (await getIfKept(`models/${job.model_id}`, { signal }));
    const codes = (model?.inputs ?? []).filter(
      ({ name, type }) => type === "category" && !job.spec.categorical?.includes(name),
    );
    f.headings.rememberTypes(Object.fromEntries(codes.map(({ name, type }) => [name, type])));
  }
  const aboutFile = h("div", {}, spec.absent, f.headings.element, f.proposals.element);
  const layout = h("div", { class: "stages" }, card("Training data", f.train.element, aboutFile), steps);
  const whole = spec.element({ file: f.train, steps: [aboutFile, ...steps], layout, verb, submit, failure });
  draft.watch(whole, spec.fields);
  return whole;
}

const ownPart = (stored) => (spec) => {
  const hint = `All applications as your system exports them, or past loans alone. ${FORMATS_READ}`;
  const other = text("other", "Other options, as JSON", {
    tag: "textarea",
    placeholder: '{"clusters": 100}',
    hint: "Any other option of a job, such as census tables, as the API's reference has it.",
    parse: parseObject,
  });
  other.fold = spec.f.seed.fold;
  spec.add(
    new Picker("train", LABELS.train, stored, { required: true, proposes: true, hint }),
    text("name", "Name", { hint: "Optional. Lists, audits and the report show it." }),
    other,
  );
  return { toSpec: () => ({ other: undefined }) };
};

/** Lines of a column and one more field, named `value`, for an option that maps the one to the other. */
const byColumn = (name, label, makeValue, settings) =>
  lines(name, label, () => [columnMenu(), makeValue()], {
    ...settings,
    toSpec: (all) => Object.fromEntries(all.map(({ column, value }) => [column, value])),
    fromSpec: (mapping) => Object.entries(mapping).map(([column, value]) => ({ column, value })),
  });

function inputsPart(spec) {
  const codes = () => numberList("value", "Values", { placeholder: "-9, -8", orDates: true });
  const reason = () => [columnMenu(), text("wording", "Wording", { placeholder: "Too much debt for the income" })];
  const columnsOf = ([wording, own]) => [wording, own.map((line) => line.column)];
  spec.add(
    byColumn("special_values", LABELS.special_values, codes, { add: "Add special values" }),
    lines("reason_codes", LABELS.reason_codes, reason, {
      add: "Add a reason",
      toSpec: (all) => Object.fromEntries([...Map.groupBy(all, (line) => line.wording)].map(columnsOf)),
      fromSpec: (byWording) =>
        Object.entries(byWording).flatMap(([wording, columns]) => columns.map((column) => ({ column, wording }))),
    }),
  );
  const both = `“${LABELS.features}” already leaves out all others. Use one of the two lists.`;
  return { check: (values) => (values.features && values.ignore ? [["ignore", both]] : []) };
}

function modelPart(spec) {
  const scale = Object.fromEntries(specs.points.map((option) => [option.name, option]));
  const points = keyed("points", LABELS.points, (name) => plainField(scale[name]));
  const monotone = toggle("monotone", LABELS.monotone);
  const freed = choices("freed", "Columns that may go either way", "checkbox", [], {
    hint: "The report says which one would help where holding them is costly. Its reasons may then be hard to defend.",
  });
  const way = () => select("value", "More of it", Object.entries(DIRECTIONS), { blank: "Choose…" });
  const directions = byColumn("directions", "Hold these directions", way, { add: "Add a direction" });
  spec.add(points, monotone, freed, directions);
  // Any column may be freed, and only a number be given a direction.
  const { columns, clashes } = monotone;
  Object.assign(directions, { columns, clashes });
  Object.assign(freed, { columns: {}, clashes: clashes.filter((name) => name !== "categorical") });
  freed.fold = directions.fold = monotone.fold;
  points.offer(Object.keys(scale));
  monotone.write(true);
  const { learner } = spec.f;
  learner.offer(Object.entries(learners));

  return {
    refresh: () => {
      learner.hint.textContent = ABOUT_LEARNERS[learner.read()];
      freed.showIf(monotone.read());
      directions.showIf(!monotone.read() || freed.read());
    },
    toSpec: (values) => {
      const free = Object.fromEntries((values.freed ?? []).map((column) => [column, "free"]));
      const held = values.monotone && !values.freed ? "auto" : { ...values.directions, ...free };
      return { monotone: held, freed: undefined, directions: undefined };
    },
    check: ({ freed: free = [], directions: given = {} }) =>
      free
        .filter((column) => Object.hasOwn(given, column))
        .map((column) => ["directions", `“${column}” is also free to go either way. Choose one of the two.`]),
    fromSpec: ({ monotone: held = "auto", ...spec }) => {
      const ways = Object.entries(held === "auto" ? {} : held);
      const free = ways.flatMap(([column, way]) => (way === "free" ? [column] : []));
      const directions = Object.fromEntries(ways.filter(([, way]) => way !== "free"));
      return { ...spec, monotone: held === "auto" || free.length > 0, freed: free, directions };
    },
  };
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
