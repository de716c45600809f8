// The list of jobs.

import { heading, link, linkButton, small } from "../dom.js";
import { listing } from "../listing.js";
import { badge } from "../verdict.js";
import { criteria, defaults, method, particulars, titleOf, when } from "../words.js";
import { liveMarks } from "./live.js";
import { statusBadge, statusCell } from "./progress.js";

export async function jobsPage(signal) {
  const result = (job) => (job.verdict ? badge(job) : statusBadge(job));
  const cells = (job) => [
    [link(`#/jobs/${job.id}`, titleOf(job)), liveMarks(job), small(particulars(job))],
    statusCell("jobs", job, signal, result),
    [method(job.spec), small(criteria[job.spec.criterion ?? defaults.criterion].name)],
    when(job.created_at),
  ];
  const empty = {
    title: "Train your first model",
    text: "Upload past decisions with their outcomes, name the groups, and get a model with a report on its fairness.",
    next: linkButton("#/jobs/new", "Upload a file", "primary"),
  };
  const headings = ["Job", "Result", "Method", "Started"];
  return [
    heading(
      "Jobs",
      "Each job trains one model, and reports whether it is fair on the population.",
      linkButton("#/jobs/compare", "Compare"),
      linkButton("#/jobs/new", "New job", "primary"),
    ),
    await listing("jobs", { signal, query: { in_search: false }, name: "Jobs", headings, cells, empty }),
  ];
}
