// The list of searches for alternatives, and one search's page.

import { download, get } from "../api.js";
import { action, card, fill, h, heading, link, linkButton, muted, small, table } from "../dom.js";
import { select } from "../forms/controls.js";
import { deleteButton, listing } from "../listing.js";
import { verdictOf } from "../verdict.js";
import { count, criteria, joined, particulars, titleOf, when } from "../words.js";
import { embeddedReport, statusBadge, statusCell, unfinished, workPage } from "./progress.js";

export async function searchesPage(signal) {
  const cells = (search) => [
    [link(`#/searches/${search.id}`, titleOf(search)), small(particulars(search))],
    statusCell("searches", search, signal, statusBadge),
    [count(search.planned, "model"), small(criteria[search.criterion].name)],
    when(search.created_at),
  ];
  const start = () => linkButton("#/searches/new", "New search", "primary");
  const empty = {
    title: "No searches yet",
    text: "Start one here, or from a finished job with its answers filled in.",
  };
  const headings = ["Search", "Status", "Candidates", "Started"];
  return [
    heading("Searches", "Each tries other models, limits and inputs, for one that is less discriminatory.", start()),
    await listing("searches", { signal, name: "Searches", headings, cells, empty }),
  ];
}

export async function searchPage(signal, id) {
  const path = `searches/${id}`;
  const search = await get(path, { signal });
  const top = heading(titleOf(search), joined(`Search ${particulars(search)}`, when(search.created_at)));
  const conclude = async (ended) => {
    const downloads = [
      action("Download the report", () => download(`${path}/report.html`, `${id}-report.html`)),
      action("JSON", () => download(path, `${id}.json`)),
      action("Print", () => print()),
    ];
    const report = ended.status === "succeeded" && (await embeddedReport(`${path}/report.html`, signal));
    const choice = chooser(ended);
    if (report && choice) report.querySelector("#candidates").after(choice);
    const result = report
      ? [h("div", { class: "actions quiet" }, downloads), report]
      : [unfinished("search", ended), candidateList(ended), choice];
    const deletion = deleteButton(path, "Delete this search and its record? Its jobs and models stay.", "#/searches");
    return {
      actions: linkButton(`#/searches/new/${path}`, "Change and run again"),
      content: [result, h("div", { class: "submit" }, deletion)],
    };
  };
  return workPage("searches", search, {
    signal,
    top,
    title: "Searching",
    noun: "search",
    meanwhile: candidateList,
    conclude,
  });
}

/** How far each has come. Their figures wait for the report, which compares them. */
function candidateList({ candidates }) {
  const cells = (each) => [
    [each.job_id ? link(`#/jobs/${each.job_id}`, each.name) : each.name, each.error && small(each.error)],
    statusBadge(each),
  ];
  return candidates.length
    ? card("Candidates", table("Candidates", ["Candidate", "Status"], candidates.map(cells)))
    : null;
}

/** A candidate may meet a looser limit of its own, or be refuted by the rows of the comparison. */
function standing(candidate) {
  const { name, colour } = verdictOf(candidate);
  if (colour !== "met" || candidate.keeps_limit) return { name, colour };
  return { name: "Not shown to keep the search's limit", colour: "conditional" };
}

function chooser({ candidates, recommended }) {
  const usable = candidates.filter((each) => each.model_id);
  if (!usable.length) return null;
  const nameOf = (each) =>
    joined(
      `${each.number}. ${each.name}`,
      each.verdict && standing(each).name,
      each.number === recommended && "recommended",
    );
  const list = select(
    "candidate",
    "Candidate",
    usable.map((each) => [each.number, nameOf(each)]),
    { blank: "Choose…" },
  );
  list.write(recommended);
  const chosen = h("div", { role: "status" });
  const mark = ({ name, colour }) => h("span", { class: `badge ${colour}` }, name);
  const show = () => {
    const candidate = usable.find((each) => String(each.number) === list.read());
    if (!candidate) return fill(chosen);
    const { verdict, job_id: job, model_id: model } = candidate;
    const ways = [
      linkButton(`#/models/${model}`, "Use the model", "primary"),
      job && linkButton(`#/jobs/${job}`, "Read its report"),
    ];
    return fill(
      chosen,
      verdict && h("p", {}, mark(standing(candidate)), " Its own verdict: ", verdict.summary),
      h("div", { class: "submit" }, ways),
    );
  };
  list.control.addEventListener("change", show);
  show();
  const lead = muted("Each candidate is a model like any other: try it, export it or put it live.");
  return h("section", { class: "card unprinted" }, h("h2", {}, "Put a candidate to use"), lead, list.element, chosen);
}
