// Fields that are made of fields: one for each of some keys, or lines that the user adds.

import { fill, h } from "../dom.js";
import { mistake } from "../problem.js";
import { capital } from "../words.js";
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
  field.keys = () => keys;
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

/** Some fields that make one answer. `read` makes it of those that are shown, and `draftOf` is its inverse. */
export function compound(name, label, parts, { read, draftOf, ...settings }) {
  const write = (drafts) => parts.forEach((part) => part.write(drafts?.[part.name]));
  const box = h(
    "div",
    { class: "line" },
    parts.map((part) => part.element),
  );
  const shown = () => parts.filter((part) => !part.element.hidden);
  return new Field(name, label, box, {
    ...settings,
    read: () => read(Object.fromEntries(shown().map((part) => [part.name, readPart(part)]))),
    write,
    draft: () => Object.fromEntries(parts.map((part) => [part.name, part.draft()])),
    copy: (value) => write(draftOf(value)),
  });
}

/**
 * Lines of the same fields. `offer` passes its arguments on to those that are named in `takers`. `toSpec` makes the
 * spec's value of the lines, each an object by field name, and `fromSpec` is its inverse. `carry` names what a new line
 * takes from the one above, `unique` the field in which no two agree, and `noun` what a line is called.
 */
export function lines(name, label, makeParts, { add, toSpec, fromSpec, ...options }) {
  const { carry = [], takers = ["column"], unique = "column", noun = "line", ...settings } = options;
  const list = h("div");
  let [all, offered] = [[], [[]]];
  const draftOf = (parts) => Object.fromEntries(parts.map((part) => [part.name, part.draft()]));
  const changed = () => list.dispatchEvent(new Event("change", { bubbles: true }));
  const offerTo = (parts) => parts.forEach((part) => takers.includes(part.name) && part.offer(...offered));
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
    const remover = h("button", { type: "button", onclick }, noun === "line" ? "Remove" : `Remove the ${noun}`);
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
    const filled = all.map((parts, place) => readLine(parts, place, noun)).filter(Boolean);
    const keys = unique ? filled.map((line) => line[unique]) : [];
    const twice = keys.find((key, place) => keys.indexOf(key) < place);
    if (twice) throw mistake(`“${twice}” is on two ${noun}s. Give it one.`);
    return filled.length ? toSpec(filled) : undefined;
  };
  const field = new Field(name, label, h("div", { class: "lines" }, list, adder), {
    ...settings,
    read,
    write,
    draft: () => all.map(draftOf),
    copy: (value) => write(fromSpec(value)),
  });
  field.offer = (...given) => {
    offered = given;
    all.forEach(offerTo);
  };
  field.lines = () => all.map((parts) => Object.fromEntries(parts.map((part) => [part.name, part])));
  return field;
}

function readLine(parts, place, noun) {
  if (parts.every((part) => !part.draft())) return null;
  const line = `${capital(noun)} ${place + 1}`;
  const values = parts.map((part) => [part.name, readPart(part, line)]);
  const empty = values.findIndex(([, value]) => value === undefined);
  if (empty >= 0) throw mistake(`${line} needs “${parts[empty].label}”. Fill it in, or remove the ${noun}.`);
  return Object.fromEntries(values);
}

function readPart(part, place = part.label) {
  try {
    return part.read();
  } catch (error) {
    throw mistake(`${place}: ${error.message}`);
  }
}
