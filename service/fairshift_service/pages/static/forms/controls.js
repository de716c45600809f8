// Fields for a text, a tick, and a choice from a list.
//
// A list remembers what was chosen while that is not on offer. So answers survive a file that is read again, or that
// was deleted and is uploaded anew, and they can be written before the file is there. Such an answer is not sent, and
// stays in sight so that it can be cleared.
import { fill, h, small } from "../dom.js";
import { Field } from "./field.js";

const NOT_ON_OFFER = "not on offer";

/** A spec may spell a column or a value otherwise than the file does: 1 for "1", or "paid" for "Paid". */
export function spelledAs(value, offered) {
  const keyOf = (each) => String(each).trim().toLowerCase();
  return offered.find((each) => each === String(value)) ?? offered.find((each) => keyOf(each) === keyOf(value));
}

export function text(
  name,
  label,
  { hint, required, answersFor, tag = "input", parse = (typed) => typed, ...attributes } = {},
) {
  const input = h(tag, { autocomplete: "off", spellcheck: "false", ...attributes });
  return new Field(name, label, input, {
    hint,
    required,
    answersFor,
    read: () => (input.value.trim() === "" ? undefined : parse(input.value.trim())),
    draft: () => input.value,
    write: (value) => (input.value = Array.isArray(value) ? value.join(", ") : (value ?? "")),
  });
}

/** A list of values, one on each line, since a value may hold a comma. */
export function lines(name, label, settings) {
  const parse = (typed) => typed.split(/\s*\n\s*/);
  const field = text(name, label, { tag: "textarea", rows: 2, parse, ...settings });
  return Object.assign(field, { write: (values) => (field.control.value = [values ?? []].flat().join("\n")) });
}

export function toggle(name, label, hint) {
  const box = h("input", { type: "checkbox" });
  return new Field(name, label, box, { hint, read: () => box.checked, write: (value) => (box.checked = value) });
}

/** `offer` sets the [value, text] pairs. */
export function select(name, label, options = [], { blank, ...settings } = {}) {
  let wanted = "";
  const stray = h("option", { value: "", disabled: true });
  const list = h("select", {
    oninput: () => write(list.value),
    onchange: () => list.selectedOptions[0] !== stray && write(list.value),
  });
  const write = (value) => {
    wanted = String(value ?? "");
    stray.remove();
    const values = [...list.options].map((option) => option.value);
    const place = values.indexOf(spelledAs(wanted, values));
    if (place < 0 && blank) list.append(fill(stray, `${wanted} (${NOT_ON_OFFER})`));
    list.selectedIndex = place < 0 && blank ? values.length : Math.max(place, 0);
  };
  const read = () => list.value || undefined;
  const field = new Field(name, label, list, { ...settings, read, write, draft: () => wanted || undefined });
  field.offer = whenChanged((pairs) => {
    const all = blank ? [["", blank], ...pairs] : pairs;
    fill(
      list,
      all.map(([value, shown]) => h("option", { value }, shown)),
    );
    write(wanted);
  });
  field.offer(options);
  return field;
}

export const columnMenu = () => select("column", "Column", [], { blank: "Choose…" });

/** Check boxes, read as a list; or radio buttons, read as one value. Options are [value, text, note]. */
export function choices(name, label, type, options = [], settings = {}) {
  const box = h("div", { class: `choices ${type}` });
  const strays = h("div", { class: "strays" });
  const inputs = () => [...box.querySelectorAll(":scope > label input")];
  const tickedOf = (boxes) => [...boxes].flatMap((input) => (input.checked ? [input.value] : []));
  const ticked = () => tickedOf(inputs());
  const read = () => (type === "radio" || !ticked().length ? ticked()[0] : ticked());
  const draft = () => [...ticked(), ...tickedOf(strays.querySelectorAll("input"))];
  const write = (values) => {
    const [wanted, offered] = [[...new Set([values ?? []].flat())], inputs().map((input) => input.value)];
    const found = wanted.map((value) => spelledAs(value, offered));
    const absent = wanted.filter((_, place) => found[place] === undefined);
    fill(
      strays,
      absent.map((value) => option([value, value, NOT_ON_OFFER])),
    );
    for (const input of strays.querySelectorAll("input")) input.checked = true;
    for (const input of inputs()) input.checked = found.includes(input.value);
  };
  const field = new Field(name, label, box, { ...settings, read, write, draft });
  const option = ([value, shown, note]) =>
    h("label", {}, h("input", { type, name: field.element.id, value }), h("span", {}, shown, " ", note && small(note)));
  field.offer = whenChanged((offered) => {
    const wanted = draft();
    fill(box, strays, offered.map(option));
    write(wanted);
  });
  field.offer(options);
  return field;
}

/** Forms offer every list anew after each change. Building one again would take the keyboard's focus from it. */
export function whenChanged(show) {
  let shown;
  return (...options) => {
    const key = JSON.stringify(options);
    if (key !== shown) show(...options);
    shown = key;
  };
}
