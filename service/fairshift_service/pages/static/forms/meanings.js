// The parts of a form that say what the values of a column of outcomes, or of decisions, mean.

import { fill, h, small } from "../dom.js";
import { LABELS } from "../labels.js";
import { mistake } from "../problem.js";
import { count } from "../words.js";
import { select, spelledAs, toggle } from "./controls.js";
import { Field } from "./field.js";
import { columnNamed, valueOptions } from "./reading.js";

const UNSAID = "unsaid";
export const OUTCOMES = {
  positive_label: "Good",
  negative_label: "Bad",
  pending_label: "Still open",
  unselected_label: "No loan",
};
const DECISIONS = ["positive_decision", "negative_decision", "pending_decision"];

/** Of two values the user picks the favourable one, and of any other number says what each means. */
export function outcomesPart(spec) {
  const favourable = select("positive_label", LABELS.positive_label, [], { blank: "Choose…", required: true });
  const meanings = meaningField("outcomes", "What each outcome means", OUTCOMES, {
    hint: "A loan that is still open counts as approved. “No loan” is for the declined, and counts as an empty cell.",
  });
  spec.add(favourable, meanings);
  spec.f.label.answersFor = Object.keys(OUTCOMES);
  const refresh = (chosen) => {
    const { values, isNewColumn } = meanings.offer(chosen, spec.f.label.read()) ?? {};
    if (!values) return;
    if (isNewColumn) favourable.write(undefined);
    favourable.offer(values.map(({ option }) => option));
    if (!favourable.draft()) favourable.write(values.find(({ list }) => list === "positive_label")?.option[0]);
    const isPair =
      values.length === 2 && !values.some(({ list }) => ["pending_label", "unselected_label"].includes(list));
    favourable.showIf(isPair);
    meanings.showIf(values.length && !isPair);
  };
  return {
    refresh,
    toSpec: (values) => ({ outcomes: undefined, ...values.outcomes }),
    fromSpec: ({ positive_label, negative_label, pending_label, unselected_label, ...spec }) => ({
      ...spec,
      outcomes: { positive_label, negative_label, pending_label, unselected_label },
    }),
  };
}

/** For the field `outcomes`. A value that is in none of the `lists` is asked about, even if only one side is left. */
export function statusDraft(chosen, column, lists) {
  const listed = Object.values(lists).flat().filter(Boolean);
  const values = valueOptions(chosen, column).map(([value]) => value);
  return { ...lists, [UNSAID]: values.filter((value) => !listed.includes(value)) };
}

/** Each value is asked about, even of two: they may be “declined” and “pending”. */
export function decisionsPart(spec) {
  const lists = Object.fromEntries(DECISIONS.map((name) => [name, spec.options[name].title]));
  const meanings = meaningField("decisions", "What each decision means", lists, {
    hint: "Rows with no decision yet, such as pending or withdrawn ones, are left out and counted.",
  });
  const drop = toggle("undecided", LABELS.undecided);
  spec.add(meanings, drop);
  spec.f.decision.answersFor = ["positive_decision"];
  const refresh = (chosen) => {
    const column = spec.f.decision.read();
    const { values } = meanings.offer(chosen, column) ?? {};
    if (!values) return;
    const blanks = columnNamed(chosen, column)?.missing ?? 0;
    meanings.showIf(values.length);
    drop.showIf(blanks);
    fill(drop.hint, `The column is empty in ${count(blanks, "row")}.`);
  };
  return {
    refresh,
    check: ({ undecided }) => (undecided === false ? [["undecided", "Tick this, or fill those rows in."]] : []),
    toSpec: (values) => ({
      decisions: undefined,
      ...values.decisions,
      undecided: values.undecided ? "drop" : undefined,
    }),
  };
}

/**
 * A menu for each value, read as an object of the spec's lists. `lists` words each of them: the favourable one, the
 * unfavourable one, and those for neither. `offer` gives the values, unless they are those already shown.
 */
function meaningField(name, label, lists, { hint }) {
  const sides = Object.keys(lists).slice(0, 2);
  const choices = Object.entries({ "": "Choose…", ...lists });
  // What was said, as lists of values. Their order stays, since predictions use the first value of each.
  let said = {};
  let [menus, source] = [new Map(), null];
  const fromMenus = () => {
    const all = {};
    for (const [value, menu] of menus) (all[menu.value || UNSAID] ??= []).push(value);
    return all;
  };
  const read = () => {
    const { [UNSAID]: unsaid, ...given } = fromMenus();
    if (unsaid) throw mistake(`Say what “${unsaid[0]}” means.`);
    // One side is enough only where the file has no value for the other, as when everyone was refused.
    const sizes = sides.map((side) => given[side]?.length ?? 0);
    if (sizes.includes(0) && Math.max(...sizes) !== 1)
      throw mistake(`At least one value must be “${lists[sides[0]]}”, and one “${lists[sides[1]]}”.`);
    return given;
  };
  const box = h("div", { class: "parts", onchange: () => (said = fromMenus()) });
  const field = new Field(name, label, box, {
    read,
    draft: () => said,
    write: (given) => ([said, source] = [given ?? {}, null]),
    answersFor: Object.keys(lists),
    hint,
  });
  const menu = (list) =>
    h(
      "select",
      {},
      choices.map(([value, text]) => h("option", { value, selected: value === list }, text)),
    );
  field.offer = (chosen, column) => {
    if (source?.chosen === chosen && source.column === column) return null;
    // What was said of one column says nothing of another: 1 may be good in one and bad in the next.
    const isNewColumn = source?.chosen === chosen && Boolean(source.column);
    if (isNewColumn) said = {};
    source = { chosen, column };
    const values = column ? sorted(valueOptions(chosen, column), said, Object.keys(lists)) : [];
    menus = new Map(values.map(({ option, list }) => [option[0], menu(list)]));
    fill(
      box,
      values.map(({ option: [value, shown] }) => h("label", {}, small(shown), menus.get(value))),
    );
    return { values, isNewColumn };
  };
  return field;
}

/** The file's values, and any others of the spec's lists, each with the list that it is in. */
function sorted(inFile, said, lists) {
  const texts = inFile.map(([value]) => value);
  const listed = Object.entries(said).flatMap(([list, values]) =>
    [values ?? []].flat().flatMap((value) => {
      const option = inFile[texts.indexOf(spelledAs(value, texts))];
      if (!option && !lists.includes(list)) return [];
      return [{ list, option: option ?? [String(value), `${value} (not in this file)`] }];
    }),
  );
  const rest = inFile.filter((option) => !listed.some((each) => each.option === option));
  // A spec may leave out the side for which only one value remains.
  const openSides = lists.slice(0, 2).filter((list) => !listed.some((each) => each.list === list));
  const restMeans = openSides.length === 1 && rest.length === 1 ? openSides[0] : "";
  return [...listed, ...rest.map((option) => ({ list: restMeans, option }))];
}
