// Two jobs side by side.

import { get } from "../api.js";
import { alert, card, fill, h, heading, link, muted, small, table } from "../dom.js";
import { select } from "../forms/controls.js";
import { grid } from "../forms/form.js";
import { labelOf } from "../labels.js";
import { badge, boundName, verdictOf, warningList } from "../verdict.js";
import * as words from "../words.js";
import { mismatches } from "./differences.js";

const { against, joined, number, percent, shortId, signedPoints, titleOf } = words;

export async function comparePage(signal, ...asked) {
  const { items } = await get("jobs", { query: { status: "succeeded", limit: 200 }, signal });
  const top = heading("Compare two jobs", "Their verdicts, their figures, and the options in which they differ.");
  const named = new Map(items.map((job) => [job.id, joined(shortId(job.id), titleOf(job), words.method(job.spec))]));
  for (const id of asked) if (id && !named.has(id)) named.set(id, shortId(id));
  if (named.size < 2)
    return [top, card("Not yet", muted("This needs two finished jobs. ", link("#/jobs/new", "Start a job")))];

  const lists = ["First job", "Second job"].map((label) => select(label, label, [...named]));
  lists[0].write(asked[0]);
  lists[1].write(asked[1] ?? [...named.keys()].find((id) => id !== lists[0].read()));
  const result = h("div");
  const chosen = () => lists.map((list) => list.read());
  const update = async () => {
    const ids = chosen();
    history.replaceState(null, "", `#/jobs/compare/${ids.join("/")}`);
    const fetchSide = async (id) => ({
      job: await get(`jobs/${id}`, { signal }),
      report: await get(`jobs/${id}/report`, { signal }),
    });
    const gone = "One of these jobs has been deleted. Choose another above.";
    const content = await Promise.all(ids.map(fetchSide)).then(comparison, (error) =>
      card(null, alert(error.code === "job_not_found" ? gone : error.message)),
    );
    if (String(ids) === String(chosen())) fill(result, content);
  };
  await update();
  return [top, h("section", { class: "card bare", onchange: update }, grid(...lists)), result];
}

function comparison(sides) {
  const reports = sides.map(({ report }) => report);
  const row = (name, cell) => [name, ...reports.map(cell)];
  const headings = () => [
    "Job",
    ...sides.map(({ job }) => link(`#/jobs/${job.id}`, joined(job.name, shortId(job.id)))),
  ];
  const part = (title, rows) =>
    h("section", { class: "card comparison" }, h("h2", {}, title), table(title, headings(), rows));
  const besideLimit = (figure, note) => {
    const digits = digitsApart(reports.map(({ verdict }) => verdict[figure]));
    return ({ verdict }) => [against(verdict[figure], verdict.limit, digits), small(note(verdict))];
  };
  const verdicts = [
    row("Verdict", (report) => [badge(report), small(verdictOf(report).meaning)]),
    row("Rests on", ({ verdict }) => words.bases[verdict.basis].name),
    row("Criterion", ({ criterion }) => words.criteria[criterion].name),
    row(
      "Estimate",
      besideLimit("estimate", ({ metric }) => words.metrics[metric].name),
    ),
    row(
      "Bound",
      besideLimit("bound", (verdict) => `${boundName(verdict)}; the limit is ${verdict.limit}`),
    ),
    row("Warnings", ({ warnings }) => warningList(warnings.map(({ message }) => ({ message }))) || "None"),
  ];
  const figures = Object.entries(words.rowSets).flatMap(([key, name]) => {
    const measure = (what, read, format) => {
      const values = reports.map((report) => (report[key] && read(report[key], report)) || [null]);
      if (values.every(([value]) => value === null)) return [];
      const shown = format ?? words.decimals(digitsApart(values.map(([value]) => value)));
      return [
        row([what, small(name)], (report, place) => [shown(...values[place]), report[key] && caveat(key, report)]),
      ];
    };
    // Any model has a risk difference. Another criterion's gap is known only for the job that chose it.
    const gap = (metric) => (block, report) =>
      report.verdict.metric === metric && words.disparity(block, report.criterion);
    const chosen = new Set(
      reports.map(({ verdict }) => verdict.metric).filter((metric) => metric !== "risk_difference"),
    );
    return [
      ...[...chosen].flatMap((metric) => measure(words.metrics[metric].name, gap(metric))),
      ...measure("Risk difference", (block) => [block.risk_difference, block.risk_difference_interval]),
      ...measure("Correct on these rows", (block) => [block.accuracy, block.accuracy_interval], percent),
      ...measure("Selected", (block) => [block.selection_rate], percent),
    ];
  });
  const names = new Set(reports.flatMap((report) => Object.keys(report.provenance.spec)));
  const options = [...names]
    .map((name) => row(labelOf(name), (report) => optionText(report.provenance.spec[name] ?? words.defaults[name])))
    .filter(([, first, second]) => first !== second);
  return [
    warningList(mismatches(...sides)),
    part("Verdicts", verdicts),
    part("Expected on new rows", expected(row, reports)),
    options.length ? part("Options that differ", options) : card("Options that differ", muted("None.")),
    part("Counted on each set of rows", figures),
  ];
}

/** The delivered models' own figures. A report of the first release has none. */
function expected(row, reports) {
  const quote = (figure, format) => {
    if (!figure) return "–";
    if (!figure.range) return format(figure.estimate, figure.interval);
    return [figure.range.map((end) => format(end)).join(" to "), small(`${format(figure.estimate)} as assumed`)];
  };
  const badRate = ({ bad_rate: rate, performance }) =>
    rate?.basis === "assumed" ? { estimate: rate.estimate, range: [rate.low, rate.high] } : performance?.bad_rate;
  const earlier = "This report is from an earlier release, which did not estimate these. Run the job again.";
  return [
    reports.some((report) => report.against_incumbent) &&
      row("Against the old policy", (report) => report.against_incumbent?.summary ?? "–"),
    row("Bad rate", (report) => quote(badRate(report), percent)),
    row("Accuracy", ({ performance }) => quote(performance?.accuracy, percent)),
    row("AUC", ({ performance }) => quote(performance?.auc, number)),
    row(["Cost of fairness", small("Change in accuracy from the plain model, in points")], ({ performance }) =>
      quote(performance?.minus_unconstrained.accuracy, signedPoints),
    ),
    row("The estimates rest on", ({ performance }) => performance?.assumption ?? earlier),
  ].filter(Boolean);
}

function caveat(block, report) {
  if (block === "holdout") return small("not the delivered model");
  return block === "test" && !report.provenance.spec.test_is_population && small("not known to be the population");
}

/** How many decimals tell two figures apart, so that rounding makes no tie. */
function digitsApart([one, other]) {
  if (one === null || other === null) return undefined;
  return words.DIGITS.find((digits) => one.toFixed(digits) !== other.toFixed(digits));
}

function optionText(value) {
  if (value === null || value === undefined) return "–";
  if (typeof value === "boolean") return value ? "Yes" : "No";
  if (Array.isArray(value)) return value.map(optionText).join(", ") || "–";
  if (typeof value !== "object") return String(value);
  return (
    Object.entries(value)
      .map(([name, each]) => `${name}: ${optionText(each)}`)
      .join("; ") || "–"
  );
}
