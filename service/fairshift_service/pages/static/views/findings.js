// What is known for and against a model: where it is live, what its audits found, and what its reviewers said.

import { h, small } from "../dom.js";
import { inFormWords } from "../labels.js";
import { auditBadge, lossesMark, mark, verdictOf } from "../verdict.js";
import { auditNotes, joined, when } from "../words.js";

const REVIEWS = {
  approve: { name: "Approved", colour: "inconclusive" },
  reject: { name: "Rejected", colour: "not_met" },
};

/** For a job or a model. */
export const liveMarks = ({ aliases }) =>
  aliases.map((name) => h("a", { class: "badge live", href: `#/models/live/${name}` }, `Live: ${name}`));

export const reviewMark = ({ review }) => review && [" ", mark(REVIEWS[review])];

/** With what an earlier audit found and no later one has cleared. A failure comes first. */
export function lastAudit({ last_audit: last, failing_audit: failing, drift_audit: drifted, backtest_audit: tested }) {
  if (!last) return small("Not audited yet");
  const linked = (audit, content) => h("a", { href: `#/audits/${audit.id}` }, content);
  const { drift } = drifted ?? last;
  const moved = drift && `most drift: ${drift.name} (PSI ${drift.psi.toFixed(3)})`;
  const shown = failing ?? last;
  const beside = (audit, content) => (audit.id === shown.id ? content : linked(audit, content));
  return [
    linked(shown, auditBadge(shown)),
    tested && beside(tested, lossesMark(tested.backtest)),
    drifted && [" ", beside(drifted, mark({ name: "Drift", colour: "conditional" }))],
    small(joined(when(shown.created_at), auditNotes(shown), moved)),
    shown.id !== last.id &&
      small(
        "Not cleared by ",
        linked(last, joined("a later audit", verdictOf(last).name.toLowerCase(), auditNotes(last))),
      ),
  ];
}

/** Sentences for whoever is about to put the model in the place of the `live` one, if there is any. */
export function doubtsAbout(model, live) {
  const { last_audit: last, failing_audit: failing, drift_audit: drifted, backtest_audit: tested } = model;
  const ofAudit = (audit) => `its audit of ${joined(when(audit.created_at), auditNotes(audit))}`;
  const answers = (of) => of.classes.map((each) => `“${each}”`).join(" and ");
  return [
    doubtOf("Its verdict at training", model),
    failing && failing.id !== last.id && doubtOf(`The verdict of ${ofAudit(failing)}`, failing),
    last && doubtOf(joined("Its last audit", auditNotes(last)), last),
    drifted &&
      `There was drift in ${ofAudit(drifted)}. ${drifted.drift_warnings.map(({ message }) => inFormWords(message)).join(" ")}`,
    tested && `In ${ofAudit(tested)}, more loans had gone bad than its risks expected.`,
    live && answers(live) !== answers(model) && `It answers ${answers(model)}, and the live model ${answers(live)}.`,
  ].filter(Boolean);
}

function doubtOf(what, judged) {
  const { name, meaning, colour } = verdictOf(judged);
  return colour !== "met" && `${what} is “${name}”. ${meaning}.`;
}
