// A portfolio's trial: starting, pausing and ending it, and planning how large it must be.

import { get } from "../api.js";
import { action, card, fill, footer, h, muted } from "../dom.js";
import { select } from "../forms/controls.js";
import { form, grid, valuesOf } from "../forms/form.js";
import { numeric } from "../forms/numbers.js";
import { count, joined, percent, trialStates } from "../words.js";
import { showAgain } from "./live.js";
import { canCountLosses, change, gatedForm } from "./portfolio-settings.js";

const AMONG = { swap_ins: "Those whom the model would approve", declined: "All whom no stated rule stops" };
const USUAL = { chance: 0.25, margin: 0.01, width: 0.025 };
const ABOVE_ZERO = { exclusiveMinimum: 0 };

const money = (amount) => count(Math.ceil(amount));

export function trialProgress({ trial, trial_state: spent }) {
  if (!trial) return "There is no trial.";
  const loans = `${count(spent.loans, "loan")}${trial.max_loans ? ` of at most ${count(trial.max_loans)}` : ""}`;
  const budget = trial.budget ? ` of ${count(trial.budget)}` : "";
  const loss = spent.expected_loss !== null && `expected loss ${count(Math.round(spent.expected_loss))}${budget}`;
  return [
    h("b", {}, trialStates[spent.state]),
    ` · ${joined(loans, loss, spent.state === "stopped" && "raise it to go on")}`,
  ];
}

/** `progress` is an element, which the page keeps up to date. */
export function trialCard(portfolio, model, progress, signal) {
  const { trial, incumbent } = portfolio;
  const field = (name, label, range, more) => numeric(name, label, { range, answersFor: [`trial.${name}`], ...more });
  const f = {
    among: select("among", "Which of the declined", Object.entries(AMONG)),
    chance: field("chance", "Chance of approval", { ...ABOVE_ZERO, maximum: 1 }, { required: true }),
    max_loans: field(
      "max_loans",
      "Most loans",
      { type: "integer", minimum: 1 },
      { hint: "It stops at this many in all." },
    ),
    budget: field("budget", "Budget", ABOVE_ZERO, { hint: "It stops when their expected losses reach this." }),
    margin: field(
      "margin",
      "Margin",
      { minimum: 0, exclusiveMaximum: 1 },
      {
        hint: "A bad rate this far above the old policy's still counts as no worse.",
      },
    ),
  };
  for (const [name, each] of Object.entries(f)) each.write((trial ?? USUAL)[name]);
  for (const each of [f.among, f.margin]) each.showIf(Boolean(incumbent));
  f.budget.showIf(canCountLosses(model));
  const check = ({ max_loans: loans, budget }) =>
    loans || budget ? [] : [["max_loans", `Give this${f.budget.applies ? " or a budget" : ""}: a trial must stop.`]];
  const prepare = (values) => {
    const changes = { trial: { ...values, paused: trial?.paused ?? false } };
    const question = `Start the trial? From now on ${percent(values.chance)} of these declined applicants get a loan.`;
    return (trial || confirm(question)) && ((override) => change(portfolio, { ...changes, override }));
  };
  const settings = gatedForm(Object.values(f), trial ? "Change the trial" : "Start the trial", prepare, { check });
  const lead =
    "It approves some of the declined by lot, to learn how they do. It never declines anyone who would be approved.";
  return card(
    "Trial",
    muted(lead),
    progress,
    trial && switches(portfolio),
    h("div", { class: "halves trial" }, settings, planning(portfolio, f, signal)),
  );
}

function switches(portfolio) {
  // Whatever has changed since the page was opened, nobody who wants the lot stopped should be turned away.
  const pause = async () => {
    const now = await get(`portfolios/${portfolio.name}`);
    if (now.trial) await change(now, { trial: { ...now.trial, paused: true } });
    showAgain();
  };
  const end = async () => {
    if (!confirm("End the trial? Its loans stay in the report. With this model, a later trial goes on from them."))
      return;
    await change(portfolio, { trial: null });
    showAgain();
  };
  const ending = action("End the trial", end, { class: "danger" });
  if (!portfolio.trial.paused) return footer(action("Pause the trial", pause), ending);
  const resume = () => (override) => change(portfolio, { trial: { ...portfolio.trial, paused: false }, override });
  const resuming = gatedForm([], "Resume the trial", resume);
  resuming.querySelector(".submit > button").after(ending);
  return resuming;
}

/** It plans for the chance and the applicants that the trial's fields `f` give, and fills in their limits. */
function planning({ name, incumbent }, f, signal) {
  const whose = incumbent ? "the model's" : "the declined's";
  const width = numeric("width", "Wanted width", {
    required: true,
    range: { ...ABOVE_ZERO, exclusiveMaximum: 1 },
    hint: `Of the interval of ${whose} bad rate. 0.025 is 2.5 points.`,
  });
  width.write(USUAL.width);
  const volume = numeric("applicants_per_month", "Applicants a month", {
    range: { minimum: 1 },
    placeholder: "As lately",
  });
  const [fields, result] = [[width, volume, f.chance, f.among], h("div", { role: "status" })];
  const submit = async (query) => {
    fill(result);
    const plan = await get(`portfolios/${name}/plan`, { query, signal });
    if (JSON.stringify(query) === JSON.stringify(valuesOf(fields))) fill(result, planned(plan, f));
  };
  for (const each of fields) each.element.addEventListener("input", () => fill(result));
  return h(
    "div",
    { class: "result" },
    h("h3", {}, "How large must it be?"),
    form(fields, "Plan", submit, { layout: grid(width, volume) }),
    result,
  );
}

function planned(
  { loans, months, months_to_answer: untilAnswer, expected_loss: loss, applicants_per_month: volume },
  f,
) {
  const take = (text, field, value) =>
    action(text, () => {
      field.write(value);
      field.control.dispatchEvent(new Event("input", { bubbles: true }));
      f.max_loans.complain("");
      field.focus();
    });
  const sentences = [
    `Drawn over ${count(months, "month")}, at ${count(Math.round(volume), "applicant")} a month.`,
    untilAnswer &&
      `The interval has that width after ${count(untilAnswer, "month")}, once the last loan is old enough.`,
    "This holds if loans go bad as the model expects.",
  ];
  return [
    h("h3", { class: "part" }, joined(count(loans, "loan"), loss !== null && `expected loss ${money(loss)}`)),
    h("p", {}, sentences.filter(Boolean).join(" ")),
    footer(
      take("Use these loans", f.max_loans, loans),
      loss > 0 && f.budget.applies && take("Use this budget", f.budget, Math.ceil(loss)),
    ),
  ];
}
