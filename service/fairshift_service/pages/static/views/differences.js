// What keeps two jobs' figures from measuring the same thing. Each side is `{job, report}`.

import { LABELS } from "../labels.js";

const TABLES = ["train", "population", "test"];

export function mismatches(first, second) {
  const differ = (read) => JSON.stringify(read(first.report)) !== JSON.stringify(read(second.report));
  const sorted = (values) => [values ?? []].flat().map(String).sort();
  const entries = (byColumn) =>
    Object.entries(byColumn ?? {})
      .map((entry) => JSON.stringify(entry))
      .sort();
  const reasons = Object.entries({
    outcome: differ(({ data, provenance: { spec } }) => [
      data.label,
      sorted(Array.isArray(spec.positive_label) ? spec.positive_label : data.positive_label),
      sorted(spec.pending_label),
    ]),
    groups: differ(({ data, provenance: { spec } }) => [
      sorted(data.protected),
      data.protected.length > 1 && spec.combine === "separately",
      [spec.reference, spec.bands, spec.group_probabilities].map(entries),
      spec.min_group_share ?? 0,
    ]),
    criterion: differ((report) => report.criterion),
    "sampling weights": differ((report) => report.provenance.spec.weight ?? null),
    "knowledge of the population": differ(({ provenance: { spec } }) => [
      spec.unlabelled === "unselected",
      spec.population_shares ?? null,
    ]),
  }).flatMap(([what, differs]) => (differs ? [what] : []));
  const odds = [first, second].map(({ report }) => report.bad_rate?.declined_odds);
  return [
    ...TABLES.map((table) => aboutFile(table, first, second)),
    reasons.length > 0 &&
      `These jobs differ in their ${reasons.join(" and ")}, so their figures do not measure the same thing.`,
    odds.every(Boolean) &&
      odds[0] !== odds[1] &&
      "These jobs take different odds for the declined, which moves their estimates whatever the models do.",
  ].flatMap((message) => (message ? [{ message }] : []));
}

/** By content, so a file that was uploaded twice is one file. A report's hashes also change with the inputs chosen. */
function aboutFile(table, ...sides) {
  const file = LABELS[table].toLowerCase();
  const [ids, prints, hashes, names] = [
    ({ job }) => job.spec[table],
    ({ job }) => job.fingerprints[table],
    ({ report }) => report.provenance.data_hashes[table],
    ({ job }) => job.files[table],
  ].map((read) => sides.map(read));
  if (!ids[0] !== !ids[1]) return `Only the ${ids[0] ? "first" : "second"} job has a ${file}.`;
  if (!ids[0] || [ids, prints, hashes].some(([one, other]) => one && one === other)) return null;
  const which = names.every(Boolean) && names[0] !== names[1] ? ` (${names.join(" and ")})` : "";
  return prints.every(Boolean)
    ? `These jobs differ in their data: the ${file}s${which} hold different rows.`
    : `The ${file}s${which} are two uploads. An earlier release did not record whether they hold the same rows.`;
}
