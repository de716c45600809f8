// The list of searches for alternatives, and one search's page.

import { get } from "../api.js";
import { card, fill, footer, h, heading, link, linkButton, muted, small } from "../dom.js";
import { select } from "../forms/controls.js";
import { listing, savedReport, tableOf } from "../listing.js";
import { mark, verdictOf } from "../verdict.js";
import { count, criteria, joined, particulars, titleOf, when } from "../words.js";
import { statusBadge, statusCell, unfinished, workPage } from "./progress.js";

export async function searchesPage(signal) {
  const columns = {
    Search: (search) => [link(`#/searches/${search.id}`, titleOf(search)), small(particulars(search))],
    Status: (search) => statusCell("searches", search, signal, statusBadge),
    Candidates: (search) => [count(search.planned, "model"), small(criteria[search.criterion].title)],
    Started: (search) => when(search.created_at),
  };
  const start = linkButton("#/searches/new", "New search", "primary");
  const empty = ["No searches yet", "Start one here, or from a finished job with its answers filled in."];
  return [
    heading("Searches", "Each tries other models, limits and inputs, for one that is less discriminatory.", start),
    await listing("searches", { signal, name: "Searches", columns, empty }),
  ];
}

export async function searchPage(signal, id) {
  const search = await get(`searches/${id}`, { signal });
  const top = heading(titleOf(search), joined(`Search ${particulars(search)}`, when(search.created_at)));
  const conclude = async (ended) => {
    const [actions, choice] = [linkButton(`#/searches/new/searches/${id}`, "Change and run again"), chooser(ended)];
    if (ended.status !== "succeeded") return { actions, content: [unfinished("search", ended), tried(ended), choice] };
    const [buttons, report] = await savedReport("searches", id, signal);
    if (choice) report.querySelector("#candidates").after(choice);
    return { actions, content: [buttons, report] };
  };
  const question = "Delete this search and its record? Its jobs and models stay.";
  const words = { title: "Searching", noun: "search", question };
  return workPage("searches", search, { signal, top, ...words, meanwhile: tried, conclude });
}

/** How far each has come. Their figures wait for the report, which compares them. */
function tried({ candidates }) {
  const columns = {
    Candidate: ({ job_id: job, name, error }) => [job ? link(`#/jobs/${job}`, name) : name, error && small(error)],
    Status: statusBadge,
  };
  return candidates.length ? card("Candidates", tableOf("Candidates", columns, candidates)) : null;
}

/** Against the search's limit. Its own verdict is against the one that it was trained to, which may be another. */
function standing(candidate, { spec, criterion }) {
  const { verdict, keeps_limit: keeps } = candidate;
  const limit = spec[criteria[criterion].limit_option];
  if (keeps === ["met", "conditional"].includes(verdict.status)) {
    const own = verdictOf(candidate);
    return verdict.limit === limit ? own : { ...own, name: `${own.name} at ${verdict.limit}` };
  }
  if (!keeps) return { name: `No pass at ${limit}`, colour: "inconclusive" };
  const assumed = verdict.status_within_bound === "met" ? "" : " as assumed";
  return { name: `Keeps ${limit}${assumed}, but not its own ${verdict.limit}`, colour: "conditional" };
}

function chooser(search) {
  const { candidates, recommended } = search;
  const usable = candidates.filter((each) => each.model_id);
  if (!usable.length) return null;
  const options = usable.map((each) => {
    const remarks = [each.verdict && standing(each, search).name, each.number === recommended && "recommended"];
    return [each.number, joined(`${each.number}. ${each.name}`, remarks)];
  });
  const list = select("candidate", "Candidate", options, { blank: "Choose…" });
  list.write(recommended);
  const chosen = h("div", { role: "status" });
  const show = () => {
    const candidate = usable.find((each) => String(each.number) === list.read());
    if (!candidate) return fill(chosen);
    const { verdict, job_id: job, model_id: model } = candidate;
    const ways = [
      linkButton(`#/models/${model}`, "Use the model", "primary"),
      job && linkButton(`#/jobs/${job}`, "Read its report"),
    ];
    const own = verdict && h("p", {}, mark(standing(candidate, search)), ` Its own verdict, at ${verdict.limit}: `, verdict.summary);
    return fill(chosen, own, footer(ways));
  };
  list.control.addEventListener("change", show);
  show();
  const lead = muted("Each candidate is a model like any other: try it, export it or put it live.");
  return h("section", { class: "card unprinted" }, h("h2", {}, "Put a candidate to use"), lead, list.element, chosen);
}
