// The page that starts a job, empty or filled in from an earlier one.

import { get } from "../api.js";
import { heading } from "../dom.js";
import { Draft } from "../forms/draft.js";
import { jobForm } from "../forms/job.js";
import { shortId } from "../words.js";

export async function newJobPage(signal, earlierId) {
  const earlier = earlierId && (() => get(`jobs/${earlierId}`, { signal }));
  const lead = earlierId
    ? `Filled in from job ${shortId(earlierId)}.`
    : "From past outcomes to a model and its report.";
  return [
    heading("New job", lead),
    await jobForm({ signal, draft: new Draft(), path: "jobs", verb: "Start the job", earlier }),
  ];
}
