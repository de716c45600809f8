// The list of models, and one model's page.

import { download, get, getIfKept } from "../api.js";
import { action, fill, footer, h, heading, link, linkButton, muted, small } from "../dom.js";
import { Draft } from "../forms/draft.js";
import { deleteButton, listing, tableOf } from "../listing.js";
import { badge } from "../verdict.js";
import { joined, method, particulars, titleOf, when } from "../words.js";
import { exporting } from "./export.js";
import { lastAudit, liveMarks, reviewMark } from "./findings.js";
import { partOfSearch } from "./jobs.js";
import { namesOutOfUse } from "./live.js";
import { modelRecord } from "./model-audits.js";
import { modelStep } from "./path.js";
import { portfolioMarks, portfoliosOf } from "./portfolios.js";
import { promotion, ruleConfirmation } from "./promotion.js";
import { scoreFile } from "./score-file.js";
import { tryRow } from "./try-row.js";

export async function modelsPage(signal) {
  const columns = {
    Model: (model) => [
      link(`#/models/${model.id}`, titleOf(model)),
      liveMarks(model),
      reviewMark(model),
      small(particulars(model)),
    ],
    "Verdict at training": badge,
    "Last audit": lastAudit,
    Trained: (model) => [when(model.created_at), small(method(model))],
  };
  const next = linkButton("#/jobs/new", "New job", "primary");
  const upload = linkButton("#/models/upload", "Upload a model");
  const empty = ["No models yet", "Each finished job leaves its model here.", next];
  // Apart, because a live model may be far down the list.
  const [{ items: live }, all, unused] = await Promise.all([
    get("models", { query: { live: true }, signal }),
    listing("models", { signal, name: "Models", columns, empty }),
    namesOutOfUse(signal),
  ]);
  return [
    heading("Models", "Try a model, put it live, export it, and audit it on new rows.", upload),
    live.length > 0 && [
      h("h2", { class: "part" }, "Live"),
      h("section", { class: "card listing" }, tableOf("Live", columns, live)),
      h("h2", { class: "part" }, "All models"),
    ],
    all,
    unused,
  ];
}

export async function modelPage(signal, name) {
  const draft = new Draft();
  const model = await get(`models/${name}`, { signal });
  const { id, job_id: jobId } = model;
  const [record, job, portfolios] = await Promise.all([
    modelRecord(model, draft, signal, async () => showStep(await get(`models/${id}`, { signal }))),
    jobId && getIfKept(`jobs/${jobId}`, { signal }),
    portfoliosOf(id, signal),
  ]);
  const [step, cards] = [h("div"), { rules: ruleConfirmation(model, job, draft, signal), review: record.signOff }];
  const showStep = (now) => {
    fill(step, modelStep(now, portfolios, cards));
    // The review is far down the page, where the step that follows it is wanted too.
    fill(
      record.afterReview,
      now.review === "approve" &&
        !model.review &&
        footer(linkButton(`#/portfolios/new/model/${id}`, "Next: a portfolio", "primary")),
    );
  };
  showStep(model);
  const about = joined(`Model ${particulars(model)}`, method(model), when(model.created_at));
  const deletion = deleteButton(`models/${id}`, () => deletionQuestion(id), "#/models");
  return [
    heading(
      titleOf(model),
      [about, liveMarks(model), portfolioMarks(portfolios)],
      action("Download", () => download(`models/${id}/download`, `${id}.fairshift`)),
      job
        ? linkButton(`#/jobs/${jobId}`, "Read the report")
        : action("Model card", () => download(`models/${id}/model-card.md`, `${id}-model-card.md`)),
    ),
    step,
    model.uploaded ? uploadNotice(model) : !job && muted("Its job has been deleted, and its report with it."),
    partOfSearch(model),
    record.notice,
    record.atTraining,
    cards.rules,
    record.signOff,
    tryRow(model, signal),
    scoreFile(model, signal),
    promotion(model),
    record.audits,
    exporting(model),
    footer(deletion, small("Its id in the API is ", h("code", {}, id))),
  ];
}

const uploadNotice = ({ fingerprints }) =>
  h(
    "div",
    { class: "card notice conditional" },
    h("p", {}, "It was uploaded as a file, so its verdict is the file's own word. Audit it on this server's rows."),
    small("The file's fingerprint: ", h("code", {}, fingerprints.model)),
  );

/** Asked anew, since an alias may have moved while the page was open. */
async function deletionQuestion(id) {
  const { aliases, rollback_for: fallbacks } = await get(`models/${id}`);
  const quoted = (names) => names.map((name) => `“${name}”`).join(" and ");
  if (aliases.length) throw new Error(`It is live as ${quoted(aliases)}. Put another model live there first.`);
  if (!fallbacks.length) return "Delete this model and its audits? It can then score no more.";
  return `A rollback of ${quoted(fallbacks)} would return to this model. If you delete it, you cannot roll back. Delete it and its audits?`;
}
