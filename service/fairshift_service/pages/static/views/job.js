// One job: its progress, and then its report.

import { download, get } from "../api.js";
import { action, card, h, heading, link, linkButton, muted } from "../dom.js";
import { deleteButton } from "../listing.js";
import { joined, method, particulars, titleOf, when } from "../words.js";
import { embeddedReport, unfinished, workPage } from "./progress.js";

export async function jobPage(signal, id) {
  const job = await get(`jobs/${id}`, { signal });
  const top = heading(titleOf(job), joined(`Job ${particulars(job)}`, method(job.spec), when(job.created_at)));
  const conclude = async (ended) => {
    const deletion = deleteButton(`jobs/${id}`, "Delete this job and its report? Its model and data stay.", "#/jobs");
    const result =
      ended.status === "succeeded"
        ? [notes(ended), downloads(id), await embeddedReport(`jobs/${id}/report.html`, signal)]
        : unfinished("job", ended);
    return { actions: mainActions(ended), content: [result, h("div", { class: "submit" }, deletion)] };
  };
  return workPage("jobs", job, { signal, top, title: "Training", noun: "job", conclude });
}

export const partOfSearch = ({ search_id: id }) =>
  id && h("p", {}, "This is one candidate of ", link(`#/searches/${id}`, "a search for alternatives"), ".");

function notes(job) {
  const deleted = "This job's model has been deleted. “Change and run again” trains it anew.";
  return [partOfSearch(job), job.model_id === null && card(null, muted(deleted))];
}

function mainActions({ id, status, model_id: model }) {
  return [
    linkButton(`#/jobs/new/${id}`, "Change and run again"),
    status === "succeeded" && [
      linkButton(`#/jobs/compare/${id}`, "Compare"),
      linkButton(`#/searches/new/jobs/${id}`, "Search for alternatives"),
    ],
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
    saver("Comparisons as CSV", "comparisons.csv"),
    saver("JSON", "report", "report.json"),
    action("Print", () => print()),
  );
}
