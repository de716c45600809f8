// Making a portfolio and changing it, past the gate; and the history of that.

import { get, getIfKept, put } from "../api.js";
import { folded, h, link, small } from "../dom.js";
import { choices, lines, select, text, toggle } from "../forms/controls.js";
import { form, grid, onEdit } from "../forms/form.js";
import { listing } from "../listing.js";
import { mistake, Problem } from "../problem.js";
import { count, joined, percent, shortId, titleOf, when } from "../words.js";
import { doubtsAbout } from "./findings.js";
import { showAgain } from "./live.js";
import { holdingBack, named, nameField } from "./promotion.js";
import { CELL_WARNINGS } from "./try-row.js";

const SETTINGS = ["id_column", "model_id", "incumbent", "trial", "refer_on"];
const ROLES = [
  ["shadow", "The old policy", "Its decision is in each record, and stands. The model runs in its shadow."],
  ["live", "The model", "Its decision is the answer."],
];
const MEANWHILE = "This portfolio has been changed meanwhile, so nothing was changed now. Reload this page.";
// As many as a menu can offer.
const MOST_MODELS = 200;

export const canCountLosses = (model) => Boolean(model.risk) && (model.provenance.spec.loss ?? null) !== null;
const isSame = (one, other) => JSON.stringify(one) === JSON.stringify(other);

/**
 * Changes some settings of the portfolio as it was `seen`. The service replaces them all, so the others are read anew.
 * It refuses if the model, or one of these settings, is no longer as it was seen.
 */
export async function change(seen, changes) {
  const path = `portfolios/${seen.name}`;
  const now = await get(path);
  if (SETTINGS.some((name) => name in changes && !isSame(now[name], seen[name]))) throw mistake(MEANWHILE);
  const kept = Object.fromEntries(SETTINGS.map((name) => [name, now[name]]));
  try {
    await put(path, { ...kept, ...changes, if_model_id: seen.current_model_id });
  } catch (error) {
    throw error.code === "portfolio_changed" ? mistake(MEANWHILE) : error;
  }
}

/**
 * A form whose change the gate may hold back. `prepare` turns its values into a function that makes the change, given
 * a reason to override or null; or into nothing, if the user thinks better of it.
 */
export function gatedForm(fields, verb, prepare, { layout = grid(...fields), check, done = showAgain } = {}) {
  const gate = holdingBack("It stays in the portfolio's history and in the model card.");
  const submit = async ({ override, ...values }) => {
    const send = await prepare(values);
    if (!send) return;
    // First without the reason, which answers only the causes that were shown.
    const causes = await causesOf(send(null));
    if (causes) {
      const isAnswered = override && gate.shows(causes);
      gate.show({ causes, may_override: causes.every(({ code }) => code !== "review_required") });
      if (!isAnswered) return;
      if (await causesOf(send(override))) throw mistake("Your override does not pass this. It may take an admin's.");
    }
    done(values);
  };
  for (const field of fields) field.element.addEventListener("input", gate.clear);
  return form([...fields, gate.override], verb, submit, { layout: [layout, gate.held, gate.override.element], check });
}

async function causesOf(request) {
  try {
    await request;
    return null;
  } catch (error) {
    if (error.code !== "blocked") throw error;
    return error.causes;
  }
}

/** For a `portfolio`, or with null for a new one, whose model may be `offered`. */
export async function settingsForm(portfolio, signal, offered) {
  const target = portfolio?.model_id ?? offered;
  const f = {
    name: nameField("Name", "Callers send their applications to this name."),
    model: select("model_id", "Model", await modelOptions(target, signal), {
      blank: "Choose…",
      required: true,
      hint: "With a live name, the portfolio follows it from model to model.",
      answersFor: ["model_not_found", "alias_not_found"],
    }),
    id: text("id_column", "Column of ids", {
      required: true,
      hint: "It tells one application from the next, in every file that you send.",
    }),
    role: choices("role", "Who decides", "radio", ROLES, { required: true }),
    column: text("column", "Column of the old decision", { required: true, answersFor: ["incumbent.column"] }),
    approved: lines("approved", "Its value for an approval", {
      required: true,
      hint: "Several go on a line each. “refer” and “pending” are referrals, and the rest declines.",
      answersFor: ["incumbent"],
    }),
    referOn: choices("refer_on", "Refer to a person if a cell is", "checkbox", Object.entries(CELL_WARNINGS), {
      hint: "In shadow this only keeps the applicant out of a trial.",
    }),
    reviewed: toggle(
      "requires_review",
      "Require a review",
      "Of each model before it acts. Only an admin may lift this.",
    ),
  };
  f.name.showIf(!portfolio);
  f.model.write(target);
  f.referOn.write(portfolio?.refer_on ?? Object.keys(CELL_WARNINGS));
  if (portfolio) {
    f.id.write(portfolio.id_column);
    f.role.write(portfolio.incumbent ? "shadow" : "live");
    f.column.write(portfolio.incumbent?.column);
    f.approved.write(portfolio.incumbent?.approved);
    f.reviewed.write(portfolio.requires_review);
  }
  const refresh = () => [f.column, f.approved].forEach((field) => field.showIf(f.role.read() === "shadow"));
  refresh();
  onEdit(f.role.element, refresh);
  const more = folded("Referrals and reviews", f.referOn.element, f.reviewed.element);
  const layout = [grid(f.name, f.model, f.id), f.role.element, grid(f.column, f.approved), more];
  if (portfolio)
    return gatedForm(Object.values(f), "Save the settings", (values) => changing(portfolio, values), { layout });
  await proposeColumns(f, signal);
  const done = ({ name }) => (location.hash = `#/portfolios/${name}`);
  return gatedForm(Object.values(f), "Make the portfolio", making, { layout, done });
}

/** From the chosen model's training file, for the fields that the user has not typed in. */
async function proposeColumns(f, signal) {
  const typed = new Set();
  for (const field of [f.id, f.column, f.approved]) onEdit(field.element, () => (typed.add(field), field.explain()));
  const proposalFor = async (target) => {
    const { job_id: id, label } = await get(`models/${target}`, { signal });
    const job = id && (await getIfKept(`jobs/${id}`, { signal }));
    return job && getIfKept(`datasets/${job.spec.train}/proposal`, { query: { label }, signal });
  };
  const propose = async () => {
    const target = f.model.read();
    // The form can be filled in without it.
    const found = (target && (await proposalFor(target).catch(() => null))) || {};
    if (target !== f.model.read()) return;
    const proposals = [
      [f.id, found.id_column, "Each row of the training file has its own."],
      [f.column, found.decision, "It tells who has a loan in the training file."],
      [f.approved, found.approved, "The training file's loans have this."],
    ];
    for (const [field, value, reason] of proposals.filter(([each]) => !typed.has(each))) {
      field.write(value);
      field.explain({ reason: value?.length > 0 && reason });
    }
  };
  f.model.control.addEventListener("change", propose);
  await propose();
}

async function modelOptions(target, signal) {
  const fetchAll = async (path) => (await get(path, { query: { limit: MOST_MODELS }, signal })).items;
  const [names, models] = await Promise.all(["aliases", "models"].map(fetchAll));
  const options = [
    ...names.map(({ name }) => [name, `Live: ${name}`]),
    ...models.map((model) => [model.id, joined(titleOf(model), shortId(model.id), when(model.created_at))]),
  ];
  return !target || options.some(([value]) => value === target) ? options : [[target, target], ...options];
}

function settingsOf({ id_column, model_id, role, column, approved, refer_on: referOn = [] }) {
  const incumbent = role === "shadow" ? { column, approved: approved.length > 1 ? approved : approved[0] } : null;
  // Null stands for all, and so for those of later releases too.
  return {
    id_column,
    model_id,
    incumbent,
    refer_on: referOn.length < Object.keys(CELL_WARNINGS).length ? referOn : null,
  };
}

async function making(values) {
  const { name, model_id: target, role } = values;
  const doubts = role === "live" ? doubtsAbout(await get(`models/${target}`)) : [];
  if (doubts.length && !confirm([`Let this model decide in “${name}”?`, ...doubts].join("\n\n"))) return null;
  const asked = { ...settingsOf(values), requires_review: values.requires_review || null, if_model_id: "" };
  return async (override) => {
    try {
      await put(`portfolios/${name}`, { ...asked, override });
    } catch (error) {
      throw error.code === "portfolio_changed"
        ? Problem.at("name", "There is a portfolio of this name already.")
        : error;
    }
  };
}

async function changing(seen, values) {
  const changes = settingsOf(values);
  const [model, before] = await Promise.all([changes.model_id, seen.current_model_id].map((id) => get(`models/${id}`)));
  const [isNew, isLive] = [model.id !== before.id, !changes.incumbent];
  if (values.requires_review !== seen.requires_review) changes.requires_review = values.requires_review;
  // What is asked below rests on the trial as it was seen.
  changes.trial = isLive && seen.trial?.among === "swap_ins" ? null : seen.trial;
  if (changes.trial?.budget && !canCountLosses(model)) {
    throw Problem.at(
      "model_id",
      "The trial has a budget, and this model was trained without losses to count. Limit the trial by its loans first.",
    );
  }
  const questions = [
    isNew && `${named(model)} takes the place of ${named(before)}, at once.`,
    isLive && seen.incumbent && "From now on the model decides, and the old policy no longer does.",
    !isLive && !seen.incumbent && "From now on the old policy decides, and each record must hold its decision.",
    seen.trial && !changes.trial && "The trial ends, since it draws among those whom the model would approve.",
    isNew && changes.trial && "A new trial starts, with its limits unspent. The old one stays in the report.",
    changes.id_column !== seen.id_column && `Each record and outcome must now have its id in “${changes.id_column}”.`,
    ...((isLive && seen.incumbent) || (isNew && (isLive || changes.trial)) ? doubtsAbout(model) : []),
  ].filter(Boolean);
  if (questions.length && !confirm([`Change “${seen.name}”?`, ...questions].join("\n\n"))) return null;
  return (override) => change(seen, { ...changes, override });
}

export function settingsHistory(name, signal) {
  const trialOf = ({ settings }) => {
    if (!settings?.trial) return "No trial";
    const { paused, chance, among, max_loans: loans, budget } = settings.trial;
    const limits = joined(loans && `at most ${count(loans, "loan")}`, budget && `budget ${count(budget)}`);
    const whom = among === "swap_ins" ? "those whom the model would approve" : "the declined";
    return [paused ? "Paused" : "On", small(joined(`${percent(chance)} of ${whom}`, limits))];
  };
  const modelOf = ({ model_id: id, settings }) =>
    id ? [link(`#/models/${id}`, shortId(id)), settings.model_id !== id && small(`as “${settings.model_id}”`)] : "–";
  const whoDecides = ({ settings, requires_review: isReviewed, override }) => [
    settings ? (settings.incumbent ? "The old policy" : "The model") : "Deleted",
    settings && small(joined(`ids in ${settings.id_column}`, isReviewed && "with a review required")),
    override && small(h("b", {}, "Override: "), override),
  ];
  const columns = {
    Model: modelOf,
    Trial: trialOf,
    "Who decides": whoDecides,
    When: ({ created_at: time, actor }) => [when(time), actor && small(`by ${actor}`)],
  };
  return listing(`portfolios/${name}/history`, { signal, name: "History", columns, empty: [] });
}
