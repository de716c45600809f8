// The list of models, and one model's page.

import { download, get } from "../api.js";
import { action, h, heading, link, linkButton, small } from "../dom.js";
import { deleteButton, listing } from "../listing.js";
import { badge, verdictCard } from "../verdict.js";
import { bases, count, criteria, method, shortId, subject, when } from "../words.js";
import { modelAudits } from "./model-audits.js";
import { scoreFile } from "./score-file.js";
import { tryRow } from "./try-row.js";

export async function modelsPage(signal) {
  const cells = (model) => [
    [link(`#/models/${model.id}`, subject(model)), small([shortId(model.id), ...model.aliases].join(" · "))],
    badge(model),
    [method(model), small(criteria[model.criterion].name)],
    when(model.created_at),
  ];
  const headings = ["Model", "Verdict at training", "Method", "Trained"];
  const next = linkButton("#/jobs/new", "New job", "primary");
  const empty = { title: "No models yet", text: "Each finished job leaves its model here.", next };
  return [
    heading("Models", "Try a row, score a file, and audit a model on new rows."),
    await listing("models", { signal, name: "Models", headings, cells, empty }),
  ];
}

export async function modelPage(signal, name) {
  const model = await get(`models/${name}`, { signal });
  const { id, job_id: job } = model;
  const audits = await modelAudits(model, signal);
  const more = ["Inputs", count(model.inputs.length), `favourable: ${model.classes[1]}`];
  return [
    heading(
      subject(model),
      [`Model ${shortId(id)}`, ...model.aliases, method(model), when(model.created_at)].join(" · "),
      action("Download", () => download(`models/${id}/download`, `${id}.fairshift`)),
      job && linkButton(`#/jobs/${job}`, "Read the report"),
    ),
    audits.notice,
    verdictCard(model, { caption: "At training", rows: bases[model.verdict.basis].name.toLowerCase(), more }),
    tryRow(model, signal),
    scoreFile(model, signal),
    audits.element,
    h(
      "div",
      { class: "submit" },
      deleteButton(`models/${id}`, "Delete this model and its audits? It can then score no more.", "#/models"),
      small("Its id in the API is ", h("code", {}, id)),
    ),
  ];
}
