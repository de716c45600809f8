// The list of jobs.

import { follow, get, isActive } from "../api.js";
import { fill, h, heading, link, linkButton, small } from "../dom.js";
import { listing } from "../listing.js";
import { badge } from "../verdict.js";
import { capital, criteria, defaults, method, shortId, subject, when } from "../words.js";

export async function jobsPage(signal) {
  const models = await get("models", { query: { limit: 100 }, signal });
  const byId = new Map(models.items.map((model) => [model.id, model]));
  const cells = (job) => [
    [link(`#/jobs/${job.id}`, subject(job.spec)), small(shortId(job.id))],
    resultCell(job, byId, signal),
    [method(job.spec), small(criteria[job.spec.criterion ?? defaults.criterion].name)],
    when(job.created_at),
  ];
  const empty = {
    title: "Train your first model",
    text: "Upload past decisions with their outcomes, name the groups, and get a model with a report on its fairness.",
    next: linkButton("#/jobs/new", "Upload a file", "primary"),
  };
  return [
    heading(
      "Jobs",
      "Each job trains one model, and reports whether it is fair on the population.",
      linkButton("#/jobs/compare", "Compare"),
      linkButton("#/jobs/new", "New job", "primary"),
    ),
    await listing("jobs", { signal, name: "Jobs", headings: ["Job", "Result", "Method", "Started"], cells, empty }),
  ];
}

/** The job's status as it changes, and in the end its verdict. */
function resultCell(job, models, signal) {
  const cell = h("span");
  const onChange = ({ status, progress }) => {
    const done = status === "running" ? ` ${Math.round(progress.fraction * 100)}%` : "";
    fill(cell, h("span", { class: `badge ${status}` }, status === "succeeded" ? "Finished" : capital(status) + done));
  };
  const conclude = async () => {
    const { model_id: id } = isActive(job) ? await follow(job, { signal, everyMs: 2000, onChange }) : job;
    if (id) fill(cell, badge(models.get(id) ?? (await get(`models/${id}`, { signal }))));
  };
  onChange(job);
  conclude().catch(() => {}); // the cell keeps the last status known, and the job's page tells what is wrong
  return cell;
}
