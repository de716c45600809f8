// Names and figures in the app's lists. The names and the spec's defaults come from the server.

const shared = JSON.parse(document.getElementById("shared").textContent);
export const { statuses, criteria, learners, algorithms, reservations, alarms, trialStates } = shared;
export const { specs, usualDeclinedOdds, readRanges, formats, labels } = shared;
export const defaults = Object.fromEntries(specs.job.map((option) => [option.name, option.default]));

// A figure has three decimals, and up to six where fewer would hide a difference.
const DIGITS = [3, 4, 5, 6];

export const percent = (share) => `${(share * 100).toFixed(1)}%`;
export const count = (amount, noun) => amount.toLocaleString("en") + (noun ? ` ${noun}${amount === 1 ? "" : "s"}` : "");
export const when = (time) => new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const shortId = (id) => `#${id.slice(-6)}`;

/** These two take a spec or a model. */
export const subject = (of) => `${of.label} by ${of.protected.join(of.combine === "separately" ? ", " : " × ")}`;
export const method = ({ algorithm, learner = defaults.learner }) =>
  `${algorithms[algorithm] ?? algorithm}, ${learners[learner].toLowerCase()}`;

/** Of a job, a search or a model. */
export const titleOf = (of) => of.name ?? subject(of.spec ?? of);
const fileNames = ({ files }) =>
  Object.values(files ?? {})
    .filter(Boolean)
    .join(", ");
export const joined = (...parts) => parts.flat().filter(Boolean).join(" · ");

/** What tells one job, search or model from the next in a list. */
export function particulars(of) {
  const favourable = of.classes?.[1] ?? of.spec?.positive_label ?? of.positive_label ?? [];
  const values = [favourable].flat().join(", ");
  const about = [of.name && subject(of.spec ?? of), values && `favourable: ${values}`];
  return joined(shortId(of.id), about, fileNames(of), madeBy(of));
}

export const madeBy = ({ uploaded, actor }) =>
  [uploaded && "uploaded", actor && `by ${actor}`].filter(Boolean).join(" ");

/** What sets an audit's figures apart: other groups or another limit than the model's own, and sampling weights. */
export const auditNotes = ({ changed, weight }) =>
  joined(changed.length > 0 && shared.otherQuestion, weight && `weighted by ${weight}`);

/** A figure beside its limit, with enough digits that rounding does not hide which side it is on. */
export function against(value, limit) {
  if (value === null) return "–";
  return value.toFixed(DIGITS.find((digits) => (value.toFixed(digits) - limit) * (value - limit) > 0) ?? DIGITS[0]);
}
