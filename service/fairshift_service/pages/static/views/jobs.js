// The list of jobs, and one job's page: its progress, and then its report.

import { get, getIfKept } from "../api.js";
import { card, h, heading, link, linkButton, muted, small } from "../dom.js";
import { listing, savedReport } from "../listing.js";
import { badge } from "../verdict.js";
import { criteria, defaults, joined, method, particulars, titleOf, when } from "../words.js";
import { liveMarks } from "./findings.js";
import { modelStep } from "./path.js";
import { portfoliosOf } from "./portfolios.js";
import { statusBadge, statusCell, unfinished, workPage } from "./progress.js";

const FILES = { "Model card": "model-card.md", "Comparisons as CSV": "comparisons.csv" };

export async function jobsPage(signal) {
  const columns = {
    Job: (job) => [link(`#/jobs/${job.id}`, titleOf(job)), liveMarks(job), small(particulars(job))],
    Result: (job) => statusCell("jobs", job, signal, (now) => (now.verdict ? badge(now) : statusBadge(now))),
    Method: ({ spec }) => [method(spec), small(criteria[spec.criterion ?? defaults.criterion].title)],
    Started: (job) => when(job.created_at),
  };
  const empty = [
    "Train your first model",
    "Upload your applications as they are, check what the form proposes, and get a model with a report on its fairness.",
    linkButton("#/jobs/new", "Upload a file", "primary"),
  ];
  const actions = [linkButton("#/jobs/compare", "Compare"), linkButton("#/jobs/new", "New job", "primary")];
  return [
    heading("Jobs", "Each job trains one model, and reports whether it is fair on the population.", actions),
    await listing("jobs", { signal, query: { in_search: false }, name: "Jobs", columns, empty }),
  ];
}

export async function jobPage(signal, id) {
  const job = await get(`jobs/${id}`, { signal });
  const top = heading(titleOf(job), joined(`Job ${particulars(job)}`, method(job.spec), when(job.created_at)));
  const conclude = async (ended) => {
    const again = linkButton(`#/jobs/new/${id}`, "Change and run again");
    if (ended.status !== "succeeded") return { actions: again, content: unfinished("job", ended) };
    const actions = [
      again,
      linkButton(`#/jobs/compare/${id}`, "Compare"),
      linkButton(`#/searches/new/jobs/${id}`, "Search for alternatives"),
      ended.model_id && linkButton(`#/models/${ended.model_id}`, "Use the model"),
    ];
    const deleted = card(null, muted("This job's model has been deleted. “Change and run again” trains it anew."));
    const [report, model, portfolios] = await Promise.all([
      savedReport("jobs", id, signal, FILES),
      ended.model_id && getIfKept(`models/${ended.model_id}`, { signal }),
      portfoliosOf(ended.model_id, signal),
    ]);
    return { actions, content: [partOfSearch(ended), model ? modelStep(model, portfolios) : deleted, report] };
  };
  const question = "Delete this job and its report? Its model and data stay.";
  return workPage("jobs", job, { signal, top, title: "Training", noun: "job", question, conclude });
}

export const partOfSearch = ({ search_id: id }) =>
  id && h("p", {}, "This is one candidate of ", link(`#/searches/${id}`, "a search for alternatives"), ".");
