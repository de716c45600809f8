// What stands in for a page that cannot be shown: what happened, and a way on.

import { action, alert, card, heading, linkButton, muted } from "../dom.js";

const GONE = {
  job_not_found: ["job", "#/jobs", "See all jobs", "A job's model stays when the job is deleted."],
  search_not_found: ["search", "#/searches", "See all searches", "Its candidates' jobs and models stay."],
  model_not_found: ["model", "#/models", "See all models", "Its job keeps the report, and can be run again."],
  alias_not_found: ["live name", "#/models", "See all models", "A model can be put live on its own page."],
  portfolio_not_found: ["portfolio", "#/portfolios", "See all portfolios", "Data sets that were made from it stay."],
  audit_not_found: ["audit", "#/audits", "See all audits", "A model's audits are deleted with it."],
  dataset_not_found: ["file", "#/data", "See all files", "Models and reports that were made from it stay."],
};

export const noSuchPage = () =>
  heading("No such page", "The address may be mistyped.", linkButton("#/jobs", "See all jobs", "primary"));

export function troublePage(error, retry) {
  if (!Object.hasOwn(GONE, error.code)) {
    return [heading("This page cannot be shown", null, action("Try again", retry)), card(null, alert(error.message))];
  }
  const [noun, href, way, note] = GONE[error.code];
  const cause = "It was deleted, or the address is mistyped.";
  return [heading(`This ${noun} is not here`, cause, linkButton(href, way, "primary")), card(null, muted(note))];
}
