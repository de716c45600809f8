// Two jobs side by side.

import { get } from "../api.js";
import { alert, card, fill, h, heading, link, muted, small, table } from "../dom.js";
import { grid, select } from "../form.js";
import { badge, boundName, verdictOf, warningList } from "../verdict.js";
import * as words from "../words.js";

const { against, number, percent, shortId, signedPoints } = words;

export async function comparePage(signal, ...asked) {
  const { items } = await get("jobs", { query: { status: "succeeded", limit: 200 }, signal });
  const top = heading("Compare two jobs", "Their verdicts, their figures, and the options in which they differ.");
  const named = new Map(
    items.map((job) => [job.id, `${shortId(job.id)} ${words.subject(job.spec)} · ${words.method(job.spec)}`]),
  );
  for (const id of asked) if (id && !named.has(id)) named.set(id, shortId(id));
  if (named.size < 2) return [top, card("Not yet", muted("This needs two finished jobs."))];

  const lists = ["First job", "Second job"].map((label) => select(label, label, [...named]));
  lists[0].write(asked[0]);
  lists[1].write(asked[1] ?? [...named.keys()].find((id) => id !== lists[0].read()));
  const result = h("div");
  const chosen = () => lists.map((list) => list.read());
  const update = async () => {
    const ids = chosen();
    history.replaceState(null, "", `#/jobs/compare/${ids.join("/")}`);
    const content = await Promise.all(ids.map((id) => get(`jobs/${id}/report`, { signal }))).then(
      (reports) => comparison(ids, reports),
      (error) => card(null, alert(error.message)),
    );
    if (String(ids) === String(chosen())) fill(result, content);
  };
  await update();
  return [top, h("section", { class: "card bare", onchange: update }, grid(...lists)), result];
}

function comparison(ids, reports) {
  const row = (name, cell) => [name, ...reports.map(cell)];
  const headings = () => ["Job", ...ids.map((id) => link(`#/jobs/${id}`, shortId(id)))];
  const part = (title, rows) =>
    h("section", { class: "card comparison" }, h("h2", {}, title), table(title, headings(), rows));
  const verdicts = [
    row("Verdict", (report) => [badge(report), small(verdictOf(report).meaning)]),
    row("Rests on", ({ verdict }) => words.bases[verdict.basis].name),
    row("Estimate", ({ verdict: v }) => [against(v.estimate, v.limit), small(words.metrics[v.metric].name)]),
    row("Bound", ({ verdict: v }) => [against(v.bound, v.limit), small(`${boundName(v)}; the limit is ${v.limit}`)]),
    row("Warnings", ({ warnings }) => warningList(warnings.map(({ message }) => ({ message }))) || "None"),
  ];
  const uses = (criterion) => reports.some((report) => report.criterion === criterion);
  const figures = Object.entries(words.rowSets).flatMap(([key, name]) => {
    const measure = (what, read, format) =>
      reports.some((report) => report[key] && read(report[key], report)[0] !== null)
        ? [
            row([what, small(name)], (report) =>
              report[key] ? [format(...read(report[key], report)), caveat(key, report)] : "–",
            ),
          ]
        : [];
    return [
      ...measure("Risk difference", (block) => [block.risk_difference, block.risk_difference_interval], number),
      ...(uses("impact_ratio")
        ? measure("Impact ratio", (block) => words.disparity(block, "impact_ratio"), number)
        : []),
      ...measure("Correct on these rows", (block) => [block.accuracy, block.accuracy_interval], percent),
      ...measure("Selected", (block) => [block.selection_rate], percent),
    ];
  });
  const names = new Set(reports.flatMap((report) => Object.keys(report.provenance.spec)));
  const options = [...names]
    .map((name) => row(name, (report) => JSON.stringify(report.provenance.spec[name] ?? undefined) ?? "–"))
    .filter(([, first, second]) => first !== second);
  return [
    warningList(mismatches(reports)),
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

function mismatches([first, second]) {
  const differ = (read) => JSON.stringify(read(first)) !== JSON.stringify(read(second));
  const [one, other] = [first, second].map((report) => report.provenance.data_hashes);
  const reasons = Object.entries({
    data: Object.keys(one).some((name) => name in other && one[name] !== other[name]),
    outcome: differ(({ data, provenance: { spec } }) => [
      data.label,
      [Array.isArray(spec.positive_label) ? spec.positive_label : data.positive_label].flat().map(String).sort(),
      [spec.pending_label ?? []].flat().map(String).sort(),
    ]),
    groups: differ(({ data }) => data.protected),
    criterion: differ((report) => report.criterion),
  }).flatMap(([what, differs]) => (differs ? [what] : []));
  const message = `These jobs differ in their ${reasons.join(" and ")}, so their figures do not measure the same thing.`;
  const odds = [first, second].map(({ bad_rate: rate }) => rate?.declined_odds);
  const assumed =
    "These jobs take different odds for the declined, which moves their estimates whatever the models do.";
  return [reasons.length > 0 && { message }, odds.every(Boolean) && odds[0] !== odds[1] && { message: assumed }].filter(
    Boolean,
  );
}
