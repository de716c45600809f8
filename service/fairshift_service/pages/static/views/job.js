// One job: its progress, and then its report.

import { download, follow, get, isActive, post, send } from "../api.js";
import { action, alert, card, fill, h, heading, linkButton, muted } from "../dom.js";
import { deleteButton } from "../listing.js";
import { capital, method, shortId, subject, when } from "../words.js";

// The one text that is taken as HTML: the service's own report page, which it has escaped.
const reportPolicy = globalThis.trustedTypes?.createPolicy("report", { createHTML: (page) => page });

export async function jobPage(signal, id) {
  const job = await get(`jobs/${id}`, { signal });
  const top = heading(subject(job.spec), `Job ${shortId(id)} · ${method(job.spec)} · ${when(job.created_at)}`);
  const actions = top.querySelector(".actions");
  const body = h("div");
  const conclude = async (ended) => {
    const result = ended.status === "succeeded" ? await report(id, signal) : noReport(ended);
    const hadFocus = body.contains(document.activeElement);
    fill(actions, mainActions(ended));
    fill(body, ended.status === "succeeded" && downloads(id), result, h("div", { class: "submit" }, deletion(id)));
    if (hadFocus) top.querySelector("h1").focus();
  };
  if (isActive(job)) {
    const { element, onChange, onTrouble } = progress(job);
    fill(body, element);
    follow(job, { signal, everyMs: 400, onChange, onTrouble })
      .then(conclude)
      .catch((error) => fill(body, card(null, alert(error.message))));
  } else {
    await conclude(job);
  }
  return [top, body];
}

function progress(job) {
  const bar = h("progress", { "aria-label": "Progress" });
  const stage = h("p", { role: "status" });
  const say = (text) => stage.textContent !== text && fill(stage, text);
  const onChange = ({ status, progress: now, attempts }) => {
    bar.value = now.fraction;
    say(
      status === "queued"
        ? "Waiting for a worker"
        : capital(now.stage) + (attempts > 1 ? ` (attempt ${attempts})` : ""),
    );
  };
  onChange(job);
  const cancel = action("Cancel the job", () => post(`jobs/${job.id}/cancel`), { class: "danger" });
  const note = muted("You can leave this page. The job goes on.");
  const element = card("Training", stage, bar, note, h("div", { class: "submit" }, cancel));
  return { element, onChange, onTrouble: (error) => say(`${error.message} Trying again…`) };
}

async function report(id, signal) {
  const page = await (await send("GET", `jobs/${id}/report.html`, { signal })).response.text();
  return new DOMParser().parseFromString(reportPolicy?.createHTML(page) ?? page, "text/html").querySelector(".report");
}

function noReport({ status, error }) {
  if (status === "cancelled") return card("The job was cancelled", muted("It made no model and no report."));
  return card("The job failed", alert(error?.message));
}

function mainActions({ id, status, model_id: model }) {
  return [
    linkButton(`#/jobs/new/${id}`, "Change and run again"),
    status === "succeeded" && linkButton(`#/jobs/compare/${id}`, "Compare"),
    model && linkButton(`#/models/${model}`, "Use the model", "primary"),
  ];
}

function downloads(id) {
  const saver = (text, path, name = path) => action(text, () => download(`jobs/${id}/${path}`, `${id}-${name}`));
  return h(
    "div",
    { class: "actions quiet" },
    saver("Download the report", "report.html"),
    saver("Model card", "model-card.md"),
    saver("JSON", "report", "report.json"),
    action("Print", () => print()),
  );
}

function deletion(id) {
  return deleteButton(`jobs/${id}`, "Delete this job and its report? Its model and data stay.", "#/jobs");
}
