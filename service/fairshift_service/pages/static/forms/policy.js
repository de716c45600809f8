// The parts of a job's form about knock-out rules, with whom each would stop, and about a loan's gain and loss.

import { get, post } from "../api.js";
import { fill, h, muted } from "../dom.js";
import { LABELS } from "../labels.js";
import { mistake } from "../problem.js";
import { warningList } from "../verdict.js";
import { count, percent } from "../words.js";
import { compound, lines } from "./collections.js";
import { choices, columnMenu, select, spelledAs, text, toggle, whenChanged } from "./controls.js";
import { Field } from "./field.js";
import { numeric } from "./numbers.js";
import { columnNamed, valueOptions } from "./reading.js";

const TESTS = { range: "In a range", values: "One of", empty: "Empty" };
const FORMS = { column: "A column", share: "A share of the amount", number: "A number", product: "A product" };
const SHARES = { gain: ["Margin", "0.05"], loss: ["Share that is lost", "0.6"] };
const MONTHS_IN_YEAR = 12;
// The answers that bear on how a rule's columns are read, and on whether it may name them.
const BEARING = [
  ...["train", "population", "weight", "categorical", "special_values"],
  ...["protected", "monitor", "group_probabilities", "allow_inputs", "features"],
];
// The warnings about what the old policy never approved, and this one may.
const UNAPPLIED = ["rule_not_applied", "rule_suggested"];
// Long enough that a number which is being typed is counted once.
const PAUSE_MS = 300;

/** A column and what it must hold. `files` gives the chosen tables, that of all applicants first. */
function condition(files) {
  const column = columnMenu();
  const test = select("test", "Is");
  const ends = [numeric("min", "At least", {}), numeric("max", "Below", {})];
  const ticked = choices("ticked", "Values", "checkbox");
  const parse = (typed) => typed.split("\n").flatMap((line) => line.trim() || []);
  const typed = text("typed", "Values, one to a line", { tag: "textarea", rows: 2, parse });
  const orEmpty = toggle("orEmpty", "Or empty");
  const isNumber = () => columnNamed(files().at(-1), column.read())?.type === "number";
  const asCell = (value) => (isNumber() && String(Number(value)) === value ? Number(value) : value);

  const read = ({ test: kind, min, max, ticked: picked, typed: entered, orEmpty: isEmptyToo }) => {
    if (kind === "empty") return { wanted: null };
    if (kind === "range") {
      if (min === undefined && max === undefined) throw mistake("Give one end of the range, or both.");
      return { wanted: { min, max } };
    }
    const values = [...(picked ?? entered ?? []).map(asCell), ...(isEmptyToo ? [null] : [])];
    if (!values.length) throw mistake("Give one or more values.");
    return { wanted: values.length === 1 ? values[0] : values };
  };
  const holds = compound("holds", "What it holds", [test, ...ends, ticked, typed, orEmpty], { read });
  holds.element.classList.add("unheaded");
  // Without a column there is no condition yet.
  const whole = { ...holds };
  Object.assign(holds, { draft: () => column.draft() && whole.draft(), read: () => column.read() && whole.read() });
  // Another column's values and range would be nonsense here.
  column.control.addEventListener("change", () => holds.write({}));

  holds.offer = () => {
    const name = column.read();
    holds.showIf(name);
    if (!name) return;
    // A range that came with the rule stays, for the service to refuse if this file's column has no amounts.
    test.offer(Object.entries(TESTS).filter(([kind]) => kind !== "range" || isNumber() || test.draft() === "range"));
    const listed = files().map((file) => valueOptions(file, name));
    const known = [...new Map(listed.toReversed().flat())];
    // A rule may name a value that this file lacks.
    const held = known.map(([value]) => value);
    const others = ticked.draft().filter((value) => spelledAs(value, held) === undefined);
    ticked.offer([...known, ...others.map((value) => [value, `${value} (0 rows)`])]);
    const [isList, areFew] = [test.read() === "values", listed.every((values) => values.length)];
    for (const end of ends) end.showIf(test.read() === "range");
    ticked.showIf(isList && areFew);
    typed.showIf(isList && !areFew);
    orEmpty.showIf(isList);
  };
  return [column, holds];
}

function conditionDraft([column, wanted]) {
  if (wanted === null) return { column, holds: { test: "empty" } };
  if (typeof wanted === "object" && !Array.isArray(wanted)) return { column, holds: { test: "range", ...wanted } };
  const values = [wanted].flat().flatMap((value) => (value === null ? [] : String(value)));
  const orEmpty = [wanted].flat().includes(null);
  return { column, holds: { test: "values", ticked: values, typed: values.join("\n"), orEmpty } };
}

const ruleDraft = ({ name, where }) => ({ name, where: Object.entries(where).map(conditionDraft) });

function rule(files) {
  const where = lines("where", "Decline whoever meets all of these", () => condition(files), {
    add: "Add a condition",
    noun: "condition",
    takers: ["column", "holds"],
    toSpec: (all) => Object.fromEntries(all.map(({ column, holds }) => [column, holds.wanted])),
  });
  const { write } = where;
  where.write = (drafts) => write(drafts ?? [{}]);
  where.hint.role = "status";
  return [text("name", "Rule's name", { placeholder: "What the applicant is told" }), where];
}

export const rulesPart = (signal) => (spec) => {
  const { f } = spec;
  const files = () => [f.population.applies && f.population.chosen, f.train.chosen].filter(Boolean);
  const rules = lines("rules", LABELS.rules, () => rule(files), {
    add: "Add a rule",
    noun: "rule",
    takers: ["where"],
    unique: "name",
    toSpec: (all) => all,
    fromSpec: (all) => all.map(ruleDraft),
  });
  rules.named = () => rules.draft().flatMap(({ where }) => where);
  const together = h("p", { class: "stopped", role: "status" });
  rules.control.classList.add("rules");
  rules.control.append(together);
  spec.add(rules, unconfirmed(rules));

  let pending;
  const recount = whenChanged((options, asked) => {
    pending?.abort();
    const own = AbortSignal.any([signal, (pending = new AbortController()).signal]);
    const places = rules.lines().map(({ where }) => where.hint);
    const ready = places.filter((_, place) => asked[place]);
    for (const place of [...places, together]) fill(place, ready.includes(place) && "Counting…");
    const ask = async () => {
      try {
        const counts = await post("rules/counts", { ...options, rules: asked.filter(Boolean) }, { signal: own });
        const share = (of) => `${count(of.rows)} of ${count(counts.applicants, "applicant")} (${percent(of.share)})`;
        ready.forEach((place, index) => fill(place, `Stops ${share(counts.rules[index])}.`));
        fill(together, ready.length > 1 && `Together they stop ${share(counts.together)}.`);
      } catch (error) {
        if (own.aborted) return;
        for (const place of ready) fill(place);
        fill(together, h("span", { class: "error" }, `Not counted. ${error.message}`));
      }
    };
    if (ready.length) setTimeout(ask, PAUSE_MS);
  });
  return {
    refresh: () => {
      const options = Object.fromEntries(BEARING.map((name) => [name, f[name].applies ? f[name].peek() : undefined]));
      // By its number, so that a rule is counted before it has a name.
      const conditions = rules.lines().map(({ where }) => where);
      const asked = conditions.map((each, place) => each.peek() && { name: `${place + 1}`, where: each.peek() });
      // The ids count as a change too, since lines that are drawn anew have lost their counts.
      const ids = conditions.map(({ element }) => element.id);
      recount(options, options.train ? asked : [], ids);
    },
  };
};

/** What an earlier job found in the old decisions, for the field `unconfirmed`. */
export async function unconfirmedRules({ id, warning_codes: codes = [] }, signal) {
  if (!codes.some((code) => [...UNAPPLIED, "rule_inferred"].includes(code))) return undefined;
  const { rules, warnings } = await get(`jobs/${id}/report`, { signal });
  return {
    inferred: rules.filter(({ inferred }) => inferred),
    warnings: warnings.filter(({ code }) => UNAPPLIED.includes(code)).map(({ message }) => ({ message })),
  };
}

/** It sends nothing. It is a field so that the form's draft keeps it. */
function unconfirmed(rules) {
  const box = h("div");
  let found;
  const offer = (each) => {
    const onclick = () => {
      rules.write([...rules.draft(), ruleDraft(each)]);
      write({ ...found, inferred: found.inferred.filter((other) => other !== each) });
      rules.control.dispatchEvent(new Event("change", { bubbles: true }));
      rules.lines().at(-1).name.focus();
    };
    const words = `The last job inferred a rule: decline if ${each.conditions}. It stops ${percent(each.share)}.`;
    const advice = muted("If it is yours and can be defended, confirm it, and name it as applicants should be told.");
    const button = h("button", { type: "button", onclick }, `Confirm ${each.conditions}`);
    return h("div", { class: "suggestion" }, h("p", {}, words), advice, button);
  };
  const write = (given) => {
    found = given;
    fill(box, found && [found.inferred.map(offer), warningList(found.warnings)]);
    field.showIf(box.children.length);
  };
  const field = new Field("unconfirmed", "Found in the old decisions", box, {
    read: () => undefined,
    draft: () => found,
    write,
  });
  write();
  return field;
}

function moneyField(name) {
  const form = select("form", "Given as", Object.entries(FORMS), { blank: "Not given" });
  const column = columnMenu();
  const factors = lines("factors", "Columns to multiply", () => [columnMenu()], {
    add: "Add a column",
    unique: null,
    toSpec: (all) => all.map((line) => line.column),
  });
  const [number, times] = [numeric("number", "Amount", {}), numeric("times", "Times", { placeholder: "1" })];
  const amount = select("amount", "Column of amounts", [], { blank: "Choose…" });
  const term = select("term", "Term in months", [], { blank: "None" });
  const [title, example] = SHARES[name];
  const share = numeric("share", title, {
    range: { exclusiveMinimum: 0, maximum: 1 },
    placeholder: `Such as ${example}`,
  });
  const ofShare = name === "gain" ? [amount, term, share] : [amount, share];
  const read = (given) => {
    if (given.form === "share") {
      if (given.share === undefined) return undefined;
      if (!given.amount) throw mistake("Choose the column of amounts.");
      return {
        columns: [given.amount, given.term].filter(Boolean),
        times: given.share / (given.term ? MONTHS_IN_YEAR : 1),
      };
    }
    const value = given.factors ? { columns: given.factors, times: given.times ?? 1 } : (given.column ?? given.number);
    if (given.form && value === undefined) throw mistake("Fill this in, or choose “Not given”.");
    return value;
  };
  const draftOf = (value) => {
    if (typeof value === "string") return { form: "column", column: value };
    if (typeof value === "number" || !value.columns.length) return { form: "number", number: value.times ?? value };
    return { form: "product", factors: value.columns.map((each) => ({ column: each })), times: value.times };
  };
  const field = compound(name, LABELS[name], [form, column, number, factors, times, ...ofShare], { read, draftOf });
  factors.element.classList.add("unheaded");
  const { write } = factors;
  factors.write = (drafts) => write(drafts ?? [{}]);
  factors.write();
  const columnsOf = {
    column: () => [column.draft()],
    share: () => [amount.draft(), term.draft()],
    product: factors.draft,
  };
  field.named = () => columnsOf[form.read()]?.().filter(Boolean) ?? [];
  field.ofShare = () => (form.read() === "share" && field.peek()?.columns) || [];
  field.offer = (pairs) => {
    for (const part of [column, factors, amount, term]) part.offer(pairs);
    for (const part of ofShare) part.showIf(form.read() === "share");
    if (name === "gain") fill(share.hint, term.read() ? "A year, after costs." : "Over the loan's life, after costs.");
    for (const part of [column, number]) part.showIf(form.read() === part.name);
    for (const part of [factors, times]) part.showIf(form.read() === "product");
  };
  return field;
}

export function moneyPart(spec) {
  spec.add(moneyField("gain"), moneyField("loss"));
  const { gain, loss, allow_inputs: allowed } = spec.f;
  fill(loss.hint, "Its size, and so never negative.");
  const ofShares = () => [gain, loss].flatMap((field) => (field.applies ? field.ofShare() : []));
  return {
    refresh: () => {
      const isShare = gain.draft().form === "share";
      const apart = `Their columns are no inputs, unless you allow them under “${allowed.fold}”.`;
      fill(
        gain.hint,
        `With the cost below, this puts profit in the report. ${isShare ? "Both may stay empty." : apart}`,
      );
    },
    // An amount and a term bear on the risk too, so they stay inputs.
    toSpec: ({ features, ignore = [], allow_inputs: given = [] }) => {
      const kept = features ? [] : ofShares().filter((name) => !ignore.includes(name));
      return kept.length ? { allow_inputs: [...new Set([...given, ...kept])] } : {};
    },
    check: (values) => {
      const isWanted = values.objective === "profit" || "gain" in values || "loss" in values;
      const absent = isWanted ? ["gain", "loss"].filter((name) => !(name in values)) : [];
      return absent.map((name) => [name, "This is needed too: profit rests on both the gain and the loss."]);
    },
  };
}
