// One applicant of a portfolio: what was decided and why, what became of the loan, and erasing them.

import { get, json } from "../api.js";
import { action, card, fill, folded, footer, h, link, muted, table } from "../dom.js";
import { text } from "../forms/controls.js";
import { form, onEdit } from "../forms/form.js";
import { mistake, Problem } from "../problem.js";
import { against, count, joined, percent, shortId } from "../words.js";
import { CELL_WARNINGS, reasonList } from "./try-row.js";

export const ACTIONS = { approve: "Approved", decline: "Declined", refer: "Referred" };
export const DECIDERS = {
  model: "by the model",
  rule: "by a rule",
  incumbent: "by the old policy",
  trial: "by the trial's lot",
};
const STATUSES = { open: "Still running", good: "Ended well", bad: "Went bad" };

export function lookUp({ name, id_column: column }, update, signal) {
  const parse = (typed) => {
    // A browser would read these as steps along the address, and so call another route.
    if (/^\.\.?$/.test(typed)) throw mistake("A browser cannot ask for this id.");
    return typed;
  };
  const id = text("id", "Applicant's id", { required: true, parse, hint: `As in “${column}”.` });
  const result = h("div", { id: "applicant", class: "result", role: "status" });
  const clear = () => fill(result, muted("The decision and its reasons appear here."));
  const submit = async (values) => {
    clear();
    const path = `portfolios/${name}/decisions/${encodeURIComponent(values.id)}`;
    const decision = await get(path, { signal }).catch((error) => {
      throw error.code === "decision_not_found"
        ? Problem.at("id", "No decision has this id. It may have been erased.")
        : error;
    });
    const model = await get(`models/${decision.model_id}`, { signal });
    if (id.peek() !== values.id) return; // edited while the reply was on its way
    const erase = async () => {
      if (!confirm(`Erase the applicant “${decision.id}”? Their record, decision and outcome go for good.`)) return;
      fill(result, erased(await json("DELETE", path)));
      await update();
    };
    const erasing = footer(action("Erase this applicant", erase, { class: "danger" }));
    fill(result, answer(decision), reasons(decision), particulars(decision, model), erasing);
  };
  const whole = form([id], "Look up the decision", submit, { layout: id.element });
  onEdit(whole, clear);
  clear();
  return card("Look up an applicant", h("div", { class: "halves" }, whole, result));
}

function answer({ action: given, by, approval_chance: chance, outcome }) {
  const isLoan = outcome?.status || outcome?.decision === "not_taken_up";
  const final = isLoan ? "approve" : outcome?.decision;
  const notes = [
    by === "trial" && `They would have been declined, and had a chance of ${percent(chance)} in the lot.`,
    given === "decline" &&
      chance > 0 &&
      `They had a chance of ${percent(chance)} in the trial's lot, and were not drawn.`,
    final && final !== given && `A person then ${ACTIONS[final].toLowerCase()} them.`,
    given === "refer" && !final && "No final decision has been sent.",
  ];
  return [
    h("h3", { class: "decision" }, `${ACTIONS[given]} ${DECIDERS[by]}`),
    notes.map((note) => note && h("p", {}, note)),
  ];
}

/** Only the reasons of the policy that declined may pass for the reasons for a refusal. */
function reasons({
  action: given,
  by,
  adverse_reasons: told,
  model_action: own,
  model_reasons: ofModel,
  row_warnings: doubts,
}) {
  const isOwn = by === "model" || by === "rule";
  const [title, listed] =
    isOwn && given === "decline" ? ["Reasons for the refusal", told] : ["What the model held against them", ofModel];
  const doubted = ({ column, code }) => h("li", {}, h("b", {}, column), `: ${CELL_WARNINGS[code].toLowerCase()}`);
  return [
    by === "incumbent" && h("p", {}, "The old policy's reasons are not known here."),
    !isOwn && h("p", {}, `The model alone would have ${ACTIONS[own].toLowerCase()} them.`),
    listed.length > 0 && [
      h("h3", {}, title),
      by === "incumbent" &&
        muted("These are the model's, and did not decide anything. Do not give them as the reasons."),
      reasonList(listed, title),
    ],
    doubts.length > 0 && [
      h("h3", {}, "Cells that the model doubted"),
      h("ul", { class: "adverse" }, doubts.map(doubted)),
    ],
  ];
}

function particulars({ id, decided_on: day, score, risk, outcome, record }, model) {
  const within = model.risk?.horizon ? ` within ${count(model.risk.horizon, "month")}` : "";
  const status = outcome?.status && joined(STATUSES[outcome.status], outcome.ended, `as of ${outcome.as_of}`);
  const facts = {
    Id: id,
    Date: day,
    Model: link(`#/models/${model.id}`, joined(model.name, shortId(model.id))),
    Score: `${against(score, 0.5)}, where above 0.5 is favourable`,
    Risk: risk !== null && `${percent(risk)}${within}`,
    Loan: status || (outcome?.decision === "not_taken_up" ? "Not taken up" : "None is known"),
  };
  const entries = Object.entries(facts).map(([name, value]) => value && [h("dt", {}, name), h("dd", {}, value)]);
  const shown = (value) =>
    value === null ? h("i", {}, "empty") : typeof value === "object" ? JSON.stringify(value) : String(value);
  const cells = Object.entries(record).map(([column, value]) => [column, shown(value)]);
  return [h("dl", { class: "facts" }, entries), folded("The record", table("The record", ["Column", "Value"], cells))];
}

function erased({ datasets }) {
  const item = (id) => h("li", {}, link(`#/data/${id}`, `Data set ${shortId(id)}`));
  return [
    h("h3", { class: "decision" }, "Erased"),
    datasets.length
      ? [
          h("p", {}, "These were made from the portfolio, and may hold the applicant until you delete them:"),
          h("ul", {}, datasets.map(item)),
        ]
      : h("p", {}, "No data set that was made from the portfolio holds them."),
  ];
}
