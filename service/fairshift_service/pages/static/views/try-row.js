// Scoring one row that is typed in, with the reasons for its score.

import { post } from "../api.js";
import { card, fill, folded, h, muted, small, svg } from "../dom.js";
import { select, spelledAs, text } from "../forms/controls.js";
import { form, onEdit } from "../forms/form.js";
import { inFormWords } from "../labels.js";
import { warningList } from "../verdict.js";
import { against, count, percent } from "../words.js";

export const CELL_WARNINGS = {
  unexpected_missing: "Never empty in training",
  unseen_category: "Not seen in training",
  out_of_range: "Far outside the training range",
  unknown_to_rule: "Not seen in training, and stopped by no rule",
};
const RULED_OUT = "A rule sets the score to 0. The figures below leave it out, and may rest on no such loan.";
const KINDS = { rule: "Knock-out rule", money: "Gain and loss" };
const SIGNED = new Intl.NumberFormat("en", {
  signDisplay: "exceptZero",
  minimumFractionDigits: 2,
  maximumFractionDigits: 2,
});

export function tryRow(model, signal) {
  const fields = model.inputs.map((column) => fieldFor(column, model));
  const result = h("div", { class: "result", role: "status" });
  const record = () => Object.fromEntries(fields.map((field) => [field.name, field.read() ?? null]));
  let scored = null;
  const clear = () => {
    scored = null;
    fill(result, muted("The decision and its reasons appear here."));
  };
  const submit = async () => {
    clear();
    markCells(fields);
    const sent = JSON.stringify(record());
    const reply = await post("predict", { model_id: model.id, records: [record()], explain: true }, { signal });
    if (sent !== JSON.stringify(record())) return; // edited while the reply was on its way
    scored = sent;
    markCells(fields, reply.warnings);
    const [explanation] = reply.reasons;
    const reasons = [adverseReasons(explanation, reply), everyColumn(explanation)];
    fill(result, decision(model, reply), reasons, warningList(reply.warnings));
  };
  const whole = form(fields, "Score the row", submit);
  onEdit(whole, ({ target }) => {
    if (scored === JSON.stringify(record())) return;
    clear();
    const edited = fields.filter((field) => field.control === target);
    markCells(edited);
  });
  clear();
  return card(
    "Try a row",
    muted("An empty field counts as a missing value. Nothing that you type is stored."),
    h("div", { class: "halves" }, whole, result),
  );
}

/** Marks the cells that the model could not take at face value. With one row, a warning's column is its cell. */
function markCells(fields, warnings = []) {
  for (const field of fields) {
    const warning = warnings.find(({ column }) => column === field.name);
    field.element.classList.toggle("doubted", Boolean(warning));
    fill(field.hint, warning ? (CELL_WARNINGS[warning.code] ?? "See the warning") : field.usualHint);
  }
}

function fieldFor({ name, type, categories, codes, words }, { rules, gain, loss, score_inputs: scored }) {
  const isMoney = [gain, loss].some((each) => each?.columns.includes(name));
  const role = isMoney ? "Needed for the profit" : scored.includes(name) ? null : "For the rules only";
  if (categories) {
    // No loan has a value that a rule always stopped, so the score may not know it.
    const ruled = rules.flatMap(({ where }) => (Object.hasOwn(where, name) ? where[name] : []));
    const others = ruled.filter((value) => value !== null && spelledAs(value, categories) === undefined);
    const options = [...new Set([...categories, ...others.map(String)])].map((value) => [value, value]);
    return Object.assign(select(name, name, options, { blank: "(missing)", hint: role }), { usualHint: role });
  }
  // Sent as typed: the service reads a number or a date as it would in a file. A browser's own date field would send
  // 31 February as empty.
  const special = [...(codes ?? []), ...(words ?? [])];
  const hint = special.length ? `Not amounts: ${special.join(", ")}` : role;
  return Object.assign(text(name, name, { hint, placeholder: type === "date" && "YYYY-MM-DD" }), { usualHint: hint });
}

function decision(model, reply) {
  const {
    predictions: [prediction],
    scores: [score],
    risks,
    points,
    rules,
  } = reply;
  const figure = (name, value, note) => h("div", {}, h("dt", {}, name), h("dd", {}, value, note && small(note)));
  const within = model.risk?.horizon ? ` within ${count(model.risk.horizon, "month")}` : "";
  const figures = [
    figure("Score", against(score, 0.5), "Cut-off: above 0.5"),
    points && figure("Points", points[0], pointsCutOff(model, points[0], reply.reasons[0])),
    risks && figure(`Chance of a bad outcome${within}`, percent(risks[0])),
  ];
  return [
    h("h3", { class: "decision" }, score > 0.5 ? "Favourable" : "Unfavourable"),
    h("p", {}, `${model.label}: `, h("b", {}, String(prediction))),
    rules?.[0].length > 0 && small(RULED_OUT),
    h("dl", { class: "key-figures" }, figures),
    small("The score is not a probability. ", risks && inFormWords(model.risk?.assumption)),
  ];
}

/** Under a policy for profit, the gain and loss move each applicant's by `money`, in log-odds. */
function pointsCutOff({ points_cut_off: usual, objective }, points, { margin, money, adverse_reasons: reasons }) {
  if (objective !== "profit") return `Cut-off: ${usual} or more`;
  if (!money && reasons.some(({ kind }) => kind === "money")) return "This loan would not pay at any points";
  const oddsPerPoint = (margin - money) / (points - usual + 0.5);
  return `Cut-off for this gain and loss: ${Math.floor(usual - 0.5 - money / oddsPerPoint) + 1} or more`;
}

export function reasonList(reasons, title) {
  const item = ({ kind, code, column, columns, value, points_lost: lost }) => {
    const others = columns.filter((each) => each !== column);
    const cell = `${column}: ${value ?? "missing"}`;
    const notes = [
      KINDS[kind],
      code && cell,
      others.length && `with ${others.join(", ")}`,
      lost !== null && `${count(lost, "point")} lost`,
    ];
    return h("li", {}, h("b", {}, code ?? cell), small(notes.filter(Boolean).join(" · ")));
  };
  return h("ol", { class: "adverse", "aria-label": title }, reasons.map(item));
}

function adverseReasons({ adverse_reasons: reasons }, { scores: [score] }) {
  const title = score > 0.5 ? "What counted against the applicant" : "Reasons for the refusal";
  return [h("h3", {}, title), reasons.length ? reasonList(reasons, title) : muted("No column did.")];
}

function everyColumn({ contributions: ofColumns, money }) {
  const contributions = [...ofColumns, ...(money ? [{ column: KINDS.money, contribution: money }] : [])];
  const largest = Math.max(...contributions.map(({ contribution }) => Math.abs(contribution))) || 1;
  const strip = ({ column, contribution }) => {
    const width = (Math.abs(contribution) / largest) * 48;
    const [side, x] = contribution < 0 ? ["down", 50 - width] : ["up", 50];
    const bar = svg("rect", { class: side, x: `${x}%`, width: `${width}%`, y: "22%", height: "56%", rx: 2 });
    const axis = svg("line", { class: "grid", x1: "50%", x2: "50%", y2: "100%" });
    return h(
      "div",
      { class: "strip", role: "listitem" },
      h("div", { class: "name" }, column),
      h("div", { class: "track" }, svg("svg", { "aria-hidden": "true" }, axis, bar)),
      h("div", { class: "number" }, SIGNED.format(contribution)),
    );
  };
  return folded(
    "Every column's part",
    small("How far each column moved the score from the average applicant's, in log-odds. Left pulled it down."),
    h("div", { role: "list", "aria-label": "Contributions" }, contributions.map(strip)),
  );
}
