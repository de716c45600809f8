// The fields that say what an outcome column's values mean, for a job and for an audit.

import { fill, h, small } from "./dom.js";
import { Field, Problem, select } from "./form.js";
import { valueOptions } from "./reading.js";

const LISTS = { positive_label: "Good", negative_label: "Bad", pending_label: "Still open" };
// A value such as "NA" goes in no list. The service takes it as an empty cell, and refuses any other that is left out.
const UNLISTED = "unlisted";
/** A spec may spell a value otherwise than the file does: 1 for "1", or "paid" for "Paid". */
const keyOf = (value) => String(value).trim().toLowerCase();

/**
 * Of two values the user picks the favourable one; of more, says what each means. `fields` give `positive_label`, or
 * `outcomes`, an object with the spec's lists.
 */
export function outcomeFields(favourableLabel, hint) {
  const favourable = select("positive_label", favourableLabel, [], { blank: "Choose…", required: true, hint });
  let menus = new Map();
  const read = () => {
    const lists = {};
    for (const [value, menu] of menus) {
      if (!menu.value) throw Problem.at("outcomes", `Say what “${value}” means.`);
      if (menu.value !== UNLISTED) (lists[menu.value] ??= []).push(value);
    }
    if (!lists.positive_label || !lists.negative_label)
      throw Problem.at("outcomes", "At least one value must be good, and one bad.");
    return lists;
  };
  const meanings = new Field("outcomes", "What each outcome means", h("div", { class: "meanings" }), {
    read,
    hint: "A loan that is still open counts as approved, and has no outcome to learn from.",
  });

  const show = (options, meaningOf) => {
    favourable.offer(options);
    favourable.element.hidden = options.length > 2 || !options.length;
    meanings.element.hidden = options.length <= 2;
    menus = new Map(options.length > 2 ? options.map(([value]) => [value, menu(meaningOf(value))]) : []);
    fill(
      meanings.control,
      options.map(([value, shown]) => menus.has(value) && h("label", {}, small(shown), menus.get(value))),
    );
  };

  /** Offers a column's values, and keeps what was said of those that stay. */
  const offer = (chosen, column) => {
    const before = menus;
    show(valueOptions(chosen, column), (value) => before.get(value)?.value);
  };

  /** Fills the fields in from a spec. Its order stays, since predictions use the first value of each list. */
  const copy = (chosen, column, spec) => {
    const inFile = valueOptions(chosen, column);
    const listed = Object.keys(LISTS).flatMap((list) =>
      [spec[list] ?? []].flat().map((value) => {
        const option = inFile.find(([text]) => text === value) ?? inFile.find(([text]) => keyOf(text) === keyOf(value));
        return { list, option: option ?? [String(value), `${value} (not in this file)`] };
      }),
    );
    const rest = inFile.filter((option) => !listed.some((each) => each.option === option));
    // A spec may leave out the side for which only one value remains.
    const openSides = ["positive_label", "negative_label"].filter((list) => !listed.some((each) => each.list === list));
    const restMeans = !openSides.length ? UNLISTED : openSides.length === 1 && rest.length === 1 ? openSides[0] : "";
    const all = [...listed, ...rest.map((option) => ({ list: restMeans, option }))];
    show(
      all.map(({ option }) => option),
      (value) => all.find(({ option }) => option[0] === value).list,
    );
    favourable.write(all.find(({ list }) => list === "positive_label")?.option[0]);
  };

  show([], () => "");
  return { favourable, meanings, offer, copy };
}

function menu(meaning) {
  const options = Object.entries({ "": "Choose…", ...LISTS, [UNLISTED]: "Same as an empty cell" });
  return h(
    "select",
    {},
    options.map(([value, text]) => h("option", { value, selected: value === meaning }, text)),
  );
}
