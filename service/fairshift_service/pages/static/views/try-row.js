// Scoring one row that is typed in, with the reasons for its score.

import { post } from "../api.js";
import { card, fill, h, muted, small, svg } from "../dom.js";
import { form, select, text } from "../form.js";
import { warningList } from "../verdict.js";
import { against } from "../words.js";

const CELL_WARNINGS = {
  unexpected_missing: "Never empty in training",
  unseen_category: "Not seen in training",
  out_of_range: "Far outside the training range",
};

export function tryRow(model, signal) {
  const fields = model.inputs.map(fieldFor);
  const result = h("div", { class: "result", role: "status" }, muted("The decision and its reasons appear here."));
  const submit = async () => {
    fill(result);
    markCells(fields, []);
    const record = Object.fromEntries(fields.map((field) => [field.name, field.read() ?? null]));
    const reply = await post("predict", { model_id: model.id, records: [record], explain: true }, { signal });
    markCells(fields, reply.warnings);
    fill(result, decision(model, reply), reasons(reply.reasons[0]), warningList(reply.warnings));
  };
  return card(
    "Try a row",
    muted("An empty field counts as a missing value. Nothing that you type is stored."),
    h("div", { class: "halves" }, form(fields, "Score the row", submit), result),
  );
}

/** Marks the cells that the model could not take at face value. With one row, a warning's column is its cell. */
function markCells(fields, warnings) {
  for (const field of fields) {
    const warning = warnings.find(({ column }) => column === field.name);
    field.element.classList.toggle("doubted", Boolean(warning));
    fill(field.hint, warning && (CELL_WARNINGS[warning.code] ?? "See the warning"));
  }
}

function fieldFor({ name, type, categories }) {
  if (categories)
    return select(
      name,
      name,
      categories.map((value) => [value, value]),
      { blank: "(missing)" },
    );
  // Sent as typed: the service reads a number or a date as it would in a file.
  return text(name, name, type === "date" ? { type: "date" } : {});
}

function decision({ label }, { predictions: [prediction], scores: [score] }) {
  return [
    h("h3", { class: "decision" }, score > 0.5 ? "Favourable" : "Unfavourable"),
    h("p", {}, `${label}: `, h("b", {}, String(prediction)), " · score ", h("b", {}, against(score, 0.5))),
    small("A score above 0.5 is favourable. It is not a probability."),
  ];
}

function reasons({ contributions }) {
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
      h(
        "div",
        { class: "number" },
        contribution.toLocaleString("en", {
          signDisplay: "exceptZero",
          minimumFractionDigits: 2,
          maximumFractionDigits: 2,
        }),
      ),
    );
  };
  return [
    h("h3", {}, "Reasons"),
    small("How far each column moved the score from the average applicant's, in log-odds. Left pulled it down."),
    h("div", { role: "list", "aria-label": "Reasons" }, contributions.map(strip)),
  ];
}
