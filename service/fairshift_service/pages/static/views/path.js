// The way from a report to a portfolio's outcomes: how far a model has come, and what to do next.
import { action, h, linkButton } from "../dom.js";

const STEPS = ["Report", "Review", "Portfolio", "Applications", "Outcomes"];

/** `step` is the one that is due, or null once all are done. */
function nextStep(step, text, ...actions) {
  const item = (name) => h("li", { "aria-current": name === step && "step" }, name);
  return h(
    "section",
    { class: "card path unprinted", "aria-label": "Next step" },
    h("div", {}, h("ol", {}, STEPS.map(item)), h("p", {}, text)),
    h("div", { class: "actions" }, actions),
  );
}

/** Goes to a card of this page, and opens what is folded in it. */
export function goTo(card, { unfold } = {}) {
  const title = card.querySelector("h2");
  if (unfold) card.querySelector(":scope > details").open = true;
  title.tabIndex = -1;
  title.focus({ preventScroll: true });
  card.scrollIntoView();
}

/** For a model that the `portfolios` use. On its own page, `cards` are those of its `rules` and its `review`. */
export function modelStep(model, portfolios, cards) {
  const { id, job_id: job } = model;
  const to = (text, name) =>
    cards
      ? action(text, () => goTo(cards[name], { unfold: name === "review" }), { class: "primary" })
      : linkButton(`#/models/${id}`, text, "primary");
  const start = (kind) => linkButton(`#/portfolios/new/model/${id}`, "Start a portfolio", kind);
  if (portfolios.length) {
    const [{ name, decisions }] = portfolios;
    const there = linkButton(`#/portfolios/${name}`, "Go to the portfolio", "primary");
    return nextStep(decisions ? "Outcomes" : "Applications", `It runs in the portfolio “${name}”.`, start(), there);
  }
  const obstacle =
    (model.verdict.status === "not_met" && "It does not meet its limit") ||
    (model.failing_audit && "It has failed an audit") ||
    (model.review === "reject" && "A reviewer has rejected it");
  if (obstacle) {
    const again = job && linkButton(`#/jobs/new/${job}`, "Change the job", "primary");
    return nextStep("Report", `${obstacle}, so without an override it can only run in shadow.`, start(), again);
  }
  if (model.rules.some((rule) => rule.inferred) && (cards ? cards.rules : job)) {
    const text = "It declines by a rule that was inferred from the old decisions. Confirm that before the review.";
    return nextStep("Report", text, start(), to("Check the rules", "rules"));
  }
  if (model.review === "approve") {
    const text = "A reviewer has approved it. A portfolio decides with it, or runs it beside the old policy.";
    return nextStep("Portfolio", text, start("primary"));
  }
  const who = model.actor ? `Someone with a reviewer's key, other than ${model.actor},` : "A reviewer";
  return nextStep(
    "Review",
    `${who} reads the report and approves the model.`,
    start(),
    to("Go to the review", "review"),
  );
}

/** `cards` are those that take `applications` and `outcomes`, and that of the `trial`. */
export function portfolioStep({ decisions, incumbent, trial }, hasOutcomes, cards) {
  const to = (text, name, kind = "primary") => action(text, () => goTo(cards[name]), { class: kind });
  if (!decisions) {
    const text = "Send new applications, as a file here or through the API. Each gets its decision, and is kept.";
    return nextStep("Applications", text, to("Send applications", "applications"));
  }
  if (!hasOutcomes) {
    const text = "Once loans have been made, send their statuses. The report then holds them against their risks.";
    return nextStep("Outcomes", text, to("Send outcomes", "outcomes"));
  }
  const isUntried = incumbent && !trial;
  const more = isUntried ? " Only a trial can show how those whom the model would add will do." : "";
  const actions = [isUntried && to("Plan a trial", "trial", ""), to("Send this month's files", "applications", "")];
  return nextStep(null, `Send applications and outcomes each month.${more}`, actions);
}
