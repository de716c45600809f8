// The list of portfolios, and one portfolio's page: its report, and under it all that can be done there.

import { get, post } from "../api.js";
import { action, alert, card, fill, footer, h, heading, link, linkButton, muted, small } from "../dom.js";
import { Draft } from "../forms/draft.js";
import { deleteButton, listing, savedReport } from "../listing.js";
import { mark, warningList } from "../verdict.js";
import { alarms, count, joined, shortId, trialStates, when } from "../words.js";
import { lookUp } from "./applicant.js";
import { goTo, portfolioStep } from "./path.js";
import { sendApplications, sendOutcomes } from "./portfolio-files.js";
import { settingsForm, settingsHistory } from "./portfolio-settings.js";
import { trialCard, trialProgress } from "./trial.js";

const modelLink = ({ current_model_id: id, model_name: name }) =>
  link(`#/models/${id}`, name ?? `Model ${shortId(id)}`);

const roleOf = ({ incumbent, model_id: target, current_model_id: id }) =>
  joined(incumbent ? "in the old policy's shadow" : "decides", target !== id && `follows “${target}”`);

function openAlarms({ alarms: open, reported_at: checked }) {
  if (!checked) return small("Not checked yet");
  const marks = open.map(({ code, message }) => [
    mark({ name: alarms[code], meaning: message, colour: "not_met" }),
    " ",
  ]);
  return [marks.length ? marks : "No alarm", small(`Checked ${when(checked)}`)];
}

export async function portfoliosPage(signal) {
  const columns = {
    Portfolio: ({ name, decisions }) => [link(`#/portfolios/${name}`, name), small(count(decisions, "decision"))],
    Alarms: openAlarms,
    Model: (portfolio) => [modelLink(portfolio), small(roleOf(portfolio))],
    Trial: ({ trial_state: trial }) =>
      trial ? [trialStates[trial.state], small(count(trial.loans, "loan"))] : "No trial",
  };
  const empty = [
    "No portfolios yet",
    "Start one from a model, to decide with it or to run it in the old policy's shadow.",
  ];
  const start = linkButton("#/portfolios/new/model", "New portfolio", "primary");
  return [
    heading("Portfolios", "Each keeps a policy's decisions and outcomes, and reports on them month by month.", start),
    await listing("portfolios", { signal, name: "Portfolios", columns, empty, further: "Show more" }),
  ];
}

export async function newPortfolioPage(signal, modelId) {
  return [
    heading("New portfolio", "It keeps each decision with its record, takes in the outcomes, and can run a trial."),
    card(null, await settingsForm(null, signal, modelId)),
  ];
}

export async function portfolioPage(signal, name) {
  const [draft, path] = [new Draft(), `portfolios/${name}`];
  const portfolio = await get(path, { signal });
  const [model, settings, history] = await Promise.all([
    get(`models/${portfolio.current_model_id}`, { signal }),
    settingsForm(portfolio, signal),
    settingsHistory(name, signal),
  ]);
  const [step, progress] = [h("div"), h("p", { role: "status" }, trialProgress(portfolio))];
  let [now, hasOutcomes] = [portfolio, null];
  // Whether there are outcomes is known with the report.
  const showStep = () => fill(step, (!now.decisions || hasOutcomes !== null) && portfolioStep(now, hasOutcomes, cards));
  const report = reportOf(name, signal, ({ outcomes_as_of: day }) => {
    hasOutcomes = day !== null;
    showStep();
  });
  const update = async () => {
    report.load();
    now = await get(path, { signal });
    fill(progress, trialProgress(now));
    showStep();
  };
  const cards = {
    applications: sendApplications(portfolio, update, signal),
    outcomes: sendOutcomes(portfolio, model, update, signal),
    trial: trialCard(portfolio, model, progress, signal),
  };
  showStep();
  const parts = {
    "Send files": [cards.applications, cards.outcomes],
    Trial: cards.trial,
    "Look up": lookUp(portfolio, update, signal),
    Retrain: retraining(portfolio, draft, signal),
    Settings: card("Settings", settings),
  };
  const jump = ([text, part]) => action(text, () => goTo([part].flat()[0]));
  const question = async () => {
    const erased = count((await get(path)).decisions, "decision");
    return `Delete “${name}”? That erases its ${erased} and their outcomes for good, and every call to it will fail.`;
  };
  return [
    heading(name, [modelLink(portfolio), ` · ${roleOf(portfolio)}`], Object.entries(parts).map(jump)),
    step,
    report.element,
    h("div", { class: "unprinted" }, Object.values(parts), h("h2", { class: "part" }, "History"), history),
    footer(deleteButton(path, question, "#/portfolios")),
  ];
}

/** A worker may take long over it, and a trial must be pausable meanwhile. So the page does not wait for it. */
function reportOf(name, pageSignal, onReport) {
  const [status, shown] = [h("div", { role: "status" }), h("div")];
  let pending;
  const load = async () => {
    pending?.abort();
    const signal = AbortSignal.any([pageSignal, (pending = new AbortController()).signal]);
    fill(status, muted("The report is being worked out. It waits while every worker is busy."));
    shown.ariaBusy = "true";
    try {
      fill(shown, await savedReport("portfolios", name, signal));
      fill(status);
      onReport(await get(`portfolios/${name}/report`, { signal }));
    } catch (error) {
      if (signal.aborted) return;
      fill(shown, card("The report cannot be shown", alert(error.message), footer(action("Try again", load))));
      fill(status);
    }
    shown.ariaBusy = null;
  };
  load();
  return { load, element: h("div", { id: "portfolio-report" }, status, shown) };
}

function retraining({ name }, draft, signal) {
  const result = h("div", { role: "status" });
  const make = async () => {
    fill(result);
    const { id, spec, rows, warnings } = await post(`portfolios/${name}/datasets`, undefined, { signal });
    const start = async () => {
      location.hash = `#/jobs/${(await draft.start("jobs", { ...spec, train: id, name: `${name}, retrained` }, signal)).id}`;
    };
    fill(
      result,
      h(
        "p",
        {},
        link(`#/data/${id}`, "The data set"),
        ` has ${count(rows, "applicant")}. It stays until it is deleted.`,
      ),
      warningList(warnings),
      footer(action("Start the job", start, { class: "primary" })),
    );
  };
  const lead = "Train the next model on these applicants and outcomes, with what any trial has shown of the declined.";
  return card(
    "Retrain",
    muted(lead, " The present model stays until you change it."),
    footer(action("Make the data set", make)),
    result,
  );
}

export async function portfoliosOf(modelId, signal) {
  const { items } = await get("portfolios", { query: { limit: 1000 }, signal });
  return items.filter((portfolio) => portfolio.current_model_id === modelId);
}

/** For a model's page. */
export const portfolioMarks = (portfolios) =>
  portfolios.map(({ name, incumbent }) =>
    h("a", { class: "badge live", href: `#/portfolios/${name}` }, `${incumbent ? "In shadow" : "Decides"}: ${name}`),
  );
