// Sending a portfolio a file of applications or of outcomes, and what became of its rows.

import { save } from "../api.js";
import { action, card, folded, footer, h, muted, small, table } from "../dom.js";
import { lines, text } from "../forms/controls.js";
import { grid } from "../forms/form.js";
import { OUTCOMES } from "../forms/meanings.js";
import { mistake } from "../problem.js";
import { count } from "../words.js";
import { ACTIONS, DECIDERS } from "./applicant.js";
import { fileForm, stemOf } from "./score-file.js";

const quoted = (name) => `“${name}”`;
// What a spreadsheet would run as a formula.
const FORMULA = /^\s*[=+\-@]/;

export function sendApplications({ name, id_column: id, incumbent }, update, signal) {
  const show = async (reply, file) => {
    update();
    return decided(JSON.parse(await reply.response.text()).decisions, `${stemOf(file)}-decisions.csv`);
  };
  const needs = `It needs ${quoted(id)}${incumbent ? `, ${quoted(incumbent.column)}` : ""} and the model's inputs.`;
  const lead = `${needs} Add the protected columns, which never touch a decision. Every row is decided for real, and kept.`;
  const settings = { label: "File of applications", verb: "Decide and keep", busy: "Deciding…", show, signal };
  return card("Send applications", muted(lead), fileForm(`portfolios/${name}/decisions`, settings));
}

function decided(decisions, fileName) {
  const kinds = Object.groupBy(decisions, ({ action: given, by }) => `${ACTIONS[given]} ${DECIDERS[by]}`);
  const rows = Object.entries(kinds).map(([kind, own]) => [kind, count(own.length)]);
  return [
    h("h3", { class: "part" }, `Answered ${count(decisions.length, "row")}`),
    small("An application that had been sent before keeps its answer, and is not counted twice in the report."),
    table("The answers", ["Answer", "Rows"], rows.sort(), 1),
    footer(action("Download the decisions", () => save(asCsv(decisions), fileName))),
  ];
}

function asCsv(decisions) {
  const names = ["id", "action", "by", "score", "risk", "approval_chance"];
  const cell = (value) =>
    typeof value === "string" ? `"${value.replace(FORMULA, "'$&").replaceAll('"', '""')}"` : value;
  const reasons = (decision) => decision.adverse_reasons.map(({ code, column }) => code ?? column).join("; ");
  const rows = decisions.map((decision) => [...names.map((name) => decision[name]), reasons(decision)]);
  // The first mark tells Excel that it is UTF-8.
  return new Blob(["\ufeff", ...[[...names, "adverse_reasons"], ...rows].map((row) => `${row.map(cell).join(",")}\n`)]);
}

export function sendOutcomes({ name, id_column: id }, model, update, signal) {
  const parse = (typed) => {
    if (!/^\d{4}-\d\d-\d\d$/.test(typed)) throw mistake("Write it as year, month and day, such as 2026-01-31.");
    return typed;
  };
  const hint = "The day on which the loans stood as the file has them.";
  const asOf = text("as_of", "Day of the extract", { required: true, parse, hint, placeholder: "YYYY-MM-DD" });
  const statuses = Object.entries(OUTCOMES).map(([option, meaning]) => lines(option, meaning));
  const known = muted(
    `The model knows ${model.label_values.map(quoted).join(", ")}. Write any others here, one on a line.`,
  );
  const more = folded("The file has new statuses", known, grid(...statuses));
  const show = async (reply) => {
    update();
    return takenIn(JSON.parse(await reply.response.text()));
  };
  const ended = model.provenance.spec.ended ? `, with ${quoted(model.provenance.spec.ended)}` : "";
  const lead =
    `Each month, send every loan's ${quoted(id)} and ${quoted(model.label)}${ended}. Where a person made the final ` +
    "decision, add “decision”: approve, decline or not_taken_up.";
  const settings = { label: "File of outcomes", verb: "Take them in", busy: "Taking them in…", show, signal };
  const whole = fileForm(`portfolios/${name}/outcomes`, { ...settings, beside: asOf, fields: statuses, more });
  return card("Send outcomes", muted(lead), whole);
}

function takenIn(counts) {
  const results = {
    updated: "Taken in",
    unchanged: "Known already",
    superseded: "Passed over, since a later extract had come",
    repeated: "Copies of another row",
    unknown: "Not kept, since no decision has the id",
  };
  const rows = Object.entries(results).flatMap(([key, words]) => (counts[key] ? [[words, count(counts[key])]] : []));
  const notable = {
    unknown: ["Ids of no decision", "Send their applications, and then this file again."],
    corrected: ["Loans that had ended, and now have another status"],
    declined_with_outcome: ["Loans to applicants who were declined", "They count as overrides."],
  };
  const note = ([key, [what, remedy]]) => {
    const ids = counts[`${key}_ids`];
    const title = `${what}: ${count(counts[key])}`;
    const cut = ids.length < counts[key] && small(`These are the first ${count(ids.length)}.`);
    return (
      counts[key] > 0 && h("li", {}, `${title}. `, remedy, folded("Show the ids", h("p", {}, ids.join(", ")), cut))
    );
  };
  return [
    h("h3", { class: "part" }, `Read ${count(counts.rows, "row")}, as of ${counts.as_of}`),
    table("What became of the rows", ["Result", "Rows"], rows, 1),
    h("ul", { class: "warnings" }, Object.entries(notable).map(note)),
  ];
}
