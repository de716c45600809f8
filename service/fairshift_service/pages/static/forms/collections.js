// Fields that are made of fields: one for each of some keys, or lines that the user adds.

import { fill, h } from "../dom.js";
import { mistake } from "../problem.js";
import { spelledAs, whenChanged } from "./controls.js";
import { Field } from "./field.js";

/** Read as an object. `offer` sets the keys, `makePart` makes a key's field, and `part` finds it. */
export function keyed(name, label, makePart, settings = {}) {
  const box = h("div", { class: "parts" });
  const parts = new Map();
  let [keys, written] = [[], {}];
  const writtenFor = (key) => written[spelledAs(key, Object.keys(written))];
  const field = new Field(name, label, box, {
    ...settings,
    read: () => {
      const pairs = keys.map((key) => [key, readPart(parts.get(key))]).filter(([, value]) => value !== undefined);
      return pairs.length ? Object.fromEntries(pairs) : undefined;
    },
    draft: () => ({ ...written, ...Object.fromEntries([...parts].map(([key, part]) => [key, part.draft()])) }),
    write: (values) => {
      written = values ?? {};
      for (const [key, part] of parts) part.write(writtenFor(key));
    },
  });
  field.part = (key) => parts.get(key);
  field.offer = whenChanged((offered) => {
    keys = offered;
    for (const key of keys.filter((each) => !parts.has(each))) {
      parts.set(key, makePart(key));
      parts.get(key).write(writtenFor(key));
    }
    fill(
      box,
      keys.map((key) => parts.get(key).element),
    );
  });
  return field;
}

/**
 * Lines of the same fields, of which one is named `column`; `offer` sets its options. `toSpec` makes the spec's value
 * of the lines, each an object by field name, and `fromSpec` is its inverse. `carry` names what a new line takes
 * from the one above.
 */
export function lines(name, label, makeParts, { add, toSpec, fromSpec, carry = [], ...settings }) {
  const list = h("div");
  let [all, columns] = [[], []];
  const draftOf = (parts) => Object.fromEntries(parts.map((part) => [part.name, part.draft()]));
  const changed = () => list.dispatchEvent(new Event("change", { bubbles: true }));
  const offerTo = (parts) => parts.find((part) => part.name === "column").offer(columns);
  const append = (values) => {
    const parts = makeParts();
    offerTo(parts);
    for (const part of parts) part.write(values[part.name]);
    const onclick = () => {
      all = all.filter((each) => each !== parts);
      line.remove();
      field.complain("");
      adder.focus();
      changed();
    };
    const remover = h("button", { type: "button", onclick }, "Remove");
    const line = h(
      "div",
      { class: "line" },
      parts.map((part) => part.element),
      remover,
    );
    all.push(parts);
    list.append(line);
    return parts;
  };
  const onclick = () => {
    const above = draftOf(all.at(-1) ?? []);
    const parts = append(Object.fromEntries(carry.map((each) => [each, above[each]])));
    parts.find((part) => !part.draft()).focus();
    changed();
  };
  const adder = h("button", { type: "button", onclick }, add);
  const write = (drafts) => {
    all = [];
    fill(list);
    for (const values of drafts ?? []) append(values);
  };
  const read = () => {
    const filled = all.map(readLine).filter(Boolean);
    const twice = filled.find((line, place) => filled.findIndex(({ column }) => column === line.column) < place);
    if (twice) throw mistake(`“${twice.column}” is on two lines. Give it one.`);
    return filled.length ? toSpec(filled) : undefined;
  };
  const field = new Field(name, label, h("div", { class: "lines" }, list, adder), {
    ...settings,
    read,
    write,
    draft: () => all.map(draftOf),
    copy: (value) => write(fromSpec(value)),
  });
  field.offer = (pairs) => {
    columns = pairs;
    all.forEach(offerTo);
  };
  return field;
}

function readLine(parts, place) {
  if (parts.every((part) => !part.draft())) return null;
  const values = parts.map((part) => [part.name, readPart(part)]);
  const empty = values.findIndex(([, value]) => value === undefined);
  if (empty >= 0) throw mistake(`Line ${place + 1} needs “${parts[empty].label}”. Fill it in, or remove the line.`);
  return Object.fromEntries(values);
}

function readPart(part) {
  try {
    return part.read();
  } catch (error) {
    throw mistake(`${part.label}: ${error.message}`);
  }
}
