// Scoring a whole file, which comes back as a CSV download; and the form that sends a file without storing it.

import { save, sendFile } from "../api.js";
import { action, card, fill, folded, h, muted } from "../dom.js";
import { text, toggle } from "../forms/controls.js";
import { Field } from "../forms/field.js";
import { blame, form, grid, onEdit } from "../forms/form.js";
import { readOptions, suspects } from "../forms/reading.js";
import { LABELS } from "../labels.js";
import { Problem } from "../problem.js";
import { warningList } from "../verdict.js";
import { count } from "../words.js";

export const stemOf = (file) => file.name.replace(/\.[^.]*$/, "");

/**
 * Posts a file with its read options, and puts under the form what `show` makes of the reply and the file. The field
 * `beside` it and the `fields`, which `more` lays out, go into the query.
 */
export function fileForm(path, { label, verb, busy, show, signal, beside, fields = [], more, query, headers }) {
  const input = h("input", { type: "file" });
  const file = new Field("file", label, input, { read: () => input.files[0], required: true });
  const types = text("types", LABELS.types, { placeholder: "zip:category" });
  const [first, options] = [beside ? [beside] : [], [...readOptions(), types]];
  const result = h("div", { role: "status" });
  const submit = async ({ file: body, ...values }) => {
    const onProgress = (share) => fill(result, muted(share < 1 ? `Uploading: ${Math.floor(share * 100)}%` : busy));
    try {
      const reply = await sendFile(path, body, { query: { ...values, ...query }, headers, signal, onProgress });
      fill(result, await show(reply, body));
    } catch (error) {
      fill(result);
      // An error that names no option is about the file's own rows and columns.
      const message = blame([...first, ...fields, ...suspects(options)], error);
      // Its remedy may lie in a field that is folded away.
      for (const field of [...fields, ...options]) if (error.options?.includes(field.name)) field.reveal();
      if (error.code === "invalid_label") for (const field of fields) field.reveal();
      if (message) throw Problem.at("file", message);
    }
  };
  const layout = [grid(file, ...first), more, folded("Read it differently", grid(...options))];
  const whole = form([file, ...first, ...fields, ...options], verb, submit, { layout });
  onEdit(whole, () => fill(result));
  return [whole, result];
}

export function scoreFile(model, signal) {
  const keep = text("keep", "Column to copy into the result", { hint: "Optional, such as an applicant's id." });
  const explain = toggle("explain", "Add each row's reasons");
  const whole = fileForm("predict", {
    label: "File to score",
    verb: "Score and download",
    busy: "Scoring…",
    show: (reply, file) => scored(reply, `${stemOf(file)}-scored.csv`),
    signal,
    beside: keep,
    fields: [explain],
    more: explain.element,
    query: { model_id: model.id },
    headers: { Accept: "text/csv" },
  });
  const lead = muted("It needs the model's input columns, and comes back as CSV in the same order. It is not stored.");
  return card("Score a file", lead, whole);
}

function scored(reply, name) {
  const again = () => save(reply.response, name);
  again();
  const rows = count(Number(reply.getResponseHeader("Fairshift-Rows")), "row");
  return [
    h("p", { class: "actions quiet" }, h("b", {}, `Scored ${rows}.`), action("Download again", again)),
    warningList(JSON.parse(reply.getResponseHeader("Fairshift-Warnings"))),
  ];
}
