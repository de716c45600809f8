// Scoring a whole file, which comes back as a CSV download.

import { save, sendFile } from "../api.js";
import { action, card, fill, folded, h, muted } from "../dom.js";
import { text, toggle } from "../forms/controls.js";
import { Field } from "../forms/field.js";
import { blame, form, grid, onEdit } from "../forms/form.js";
import { readOptions, suspects } from "../forms/reading.js";
import { Problem } from "../problem.js";
import { warningList } from "../verdict.js";
import { count } from "../words.js";

export function scoreFile(model, signal) {
  const input = h("input", { type: "file" });
  const file = new Field("file", "File to score", input, { read: () => input.files[0], required: true });
  const keep = text("keep", "Column to copy into the result", { hint: "Optional, such as an applicant's id." });
  const explain = toggle("explain", "Add each row's reasons");
  const options = readOptions();
  const fields = [file, keep, explain, ...options];
  const result = h("div", { role: "status" });
  const submit = async ({ file: body, ...query }) => {
    const onProgress = (share) =>
      fill(result, muted(share < 1 ? `Uploading: ${Math.floor(share * 100)}%` : "Scoring…"));
    try {
      const headers = { Accept: "text/csv" };
      const reply = await sendFile("predict", body, {
        query: { ...query, model_id: model.id },
        headers,
        signal,
        onProgress,
      });
      fill(result, scored(reply, `${body.name.replace(/\.[^.]*$/, "")}-scored.csv`));
    } catch (error) {
      fill(result);
      // An error that names no option is about the file's own rows and columns.
      const message = blame([keep, ...suspects(options)], error);
      if (message) throw Problem.at("file", message);
    }
  };
  const layout = [grid(file, keep), explain.element, folded("Read it differently", grid(...options))];
  const lead = muted("It needs the model's input columns, and comes back as CSV in the same order. It is not stored.");
  const whole = form(fields, "Score and download", submit, { layout });
  onEdit(whole, () => fill(result));
  return card("Score a file", lead, whole, result);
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
