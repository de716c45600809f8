// Names and figures as the report writes them. The names and the spec's defaults come from the server.

const shared = JSON.parse(document.getElementById("shared").textContent);
export const { statuses, bases, criteria, metrics, learners, algorithms, rowSets, reservations } = shared;
export const { defaults, usualDeclinedOdds, ranges, formats } = shared;

const shown = (format) => (value, interval) => {
  if (value === null || value === undefined) return "–";
  return format(value) + (interval ? ` (${format(interval[0])} to ${format(interval[1])})` : "");
};

// A figure has three decimals, and up to six where fewer would hide a difference.
export const DIGITS = [3, 4, 5, 6];
export const decimals = (digits = DIGITS[0]) => shown((value) => value.toFixed(digits));
export const number = decimals();
export const percent = shown((value) => `${(value * 100).toFixed(1)}%`);
/** A share of this many rows, or why the report withholds it. */
export const rate = (value, rows, interval) =>
  value === null && rows > 0 && rows < shared.leastRows ? shared.tooFew : percent(value, interval);
export const signedPoints = shown((value) =>
  (value * 100).toLocaleString("en", { signDisplay: "exceptZero", minimumFractionDigits: 1, maximumFractionDigits: 1 }),
);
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
export const fileNames = ({ files }) =>
  Object.values(files ?? {})
    .filter(Boolean)
    .join(", ");
export const joined = (...parts) => parts.flat().filter(Boolean).join(" · ");

/** What tells one job, search or model from the next in a list. */
export function particulars(of) {
  const favourable = of.classes?.[1] ?? of.spec?.positive_label ?? of.positive_label ?? [];
  const values = [favourable].flat().join(", ");
  return joined(shortId(of.id), of.name && subject(of.spec ?? of), values && `favourable: ${values}`, fileNames(of));
}

// Options that describe an audit's rows. Any other changes what it asks.
const ABOUT_ROWS = ["is_population", "time", "weight"];

/** A note for a model's audit whose groups or limit were given anew; else false. */
export const otherQuestion = ({ spec = {} }) =>
  Object.keys(spec).some((name) => !ABOUT_ROWS.includes(name)) && "another question than in training";

export function groupName(group) {
  const values = Object.values(group);
  return values.includes(null) ? "(group unknown)" : values.join(" · ");
}

/** A figure beside its limit, with enough digits that rounding does not hide which side it is on. */
export function against(value, limit, least = DIGITS[0]) {
  if (value === null) return "–";
  return value.toFixed(
    DIGITS.find((digits) => digits >= least && (value.toFixed(digits) - limit) * (value - limit) > 0) ?? least,
  );
}

/** The criterion's figure and its interval, in the direction that the verdict gives it. */
export function disparity(block, criterion) {
  const name = criterion === "impact_ratio" ? "impact_ratio" : "disparity";
  return [block[name], block[`${name}_interval`]];
}
