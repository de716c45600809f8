// A form for a spec. Its fields, their places and when they apply come from the options as the spec declares them.
//
// Where one plain control will not do, a *part* adds fields of its own. It is a function of the form, and may return
// `picked` (for each new table), `refresh`, `check`, `implied` (options that follow from other answers), `toSpec` (options to add to the fields' values;
// undefined takes one away) and `fromSpec` (a spec with the part's options as its fields take them).

import { fill, folded, h } from "../dom.js";
import { inFormWords } from "../labels.js";
import { warningList } from "../verdict.js";
import { defaults } from "../words.js";
import { choices, select, text, toggle } from "./controls.js";
import { blame, form, grid, onEdit } from "./form.js";
import { numberList, numeric } from "./numbers.js";
import { columnMenuOptions, columnOptions } from "./reading.js";
import { absentColumns, named, roleClashes } from "./roles.js";

const NO_DATES = "No column was read as a date. Set its type under “How it was read”.";

export const isDefault = (name, value) => JSON.stringify(value) === JSON.stringify(defaults[name]);

/** None for an option that takes several kinds of value, or a deep one. */
export function plainField({ name, title, shape, columns, choices: offered, bounds, required, default: usual }) {
  const blank = required ? "Choose…" : "None";
  const placeholder = usual ?? "Not set";
  const holdingDefault = (field) => (field.write(usual), field);
  if (shape === "list" && (columns || offered.length)) return choices(name, title, "checkbox", offered);
  if (shape === "list" && bounds.type !== "string") return numberList(name, title, { range: () => bounds });
  if (shape === "string" && columns) return select(name, title, [], { blank, required });
  if (shape === "string") return text(name, title, { required, placeholder });
  if (shape === "date") return text(name, title, { required, placeholder: "YYYY-MM-DD" });
  if (shape === "choice") return holdingDefault(select(name, title, offered, { blank: !usual && blank, required }));
  if (shape === "boolean") return holdingDefault(toggle(name, title));
  if (["number", "integer"].includes(shape)) return numeric(name, title, { required, placeholder, range: bounds });
  return null;
}

export class SpecForm {
  /** The fields by name. */
  f = {};
  /** Says which of the chosen columns the file lacks. */
  absent = h("div", { role: "status" });
  #parts;
  #folds = [];

  constructor(declared, parts) {
    this.options = Object.fromEntries(declared.map((option) => [option.name, option]));
    this.add(...declared.flatMap((option) => (option.section !== "method" && plainField(option)) || []));
    this.#parts = parts.map((part) => part(this) ?? {});
  }

  get fields() {
    return Object.values(this.f);
  }

  /** A field that is named for an option takes the place of its plain one. */
  add(...fields) {
    for (const field of fields) {
      this.f[field.name] = field;
      if (!Object.hasOwn(this.options, field.name)) continue;
      const { fold, columns, clashes, help } = this.options[field.name];
      Object.assign(field, { fold, columns, clashes });
      field.hint.textContent ||= inFormWords(help);
    }
  }

  /** The fields of these sections of the spec, between some fields or elements that go first and last. */
  layout(sections, { first = [], last = [] } = {}) {
    const inSection = (wanted) => Object.values(this.options).filter(({ section }) => section === wanted);
    const rest = sections.flatMap(inSection).flatMap(({ name }) => this.f[name] ?? []);
    const all = [...first, ...rest.filter((field) => !first.includes(field) && !last.includes(field)), ...last];
    const folds = Map.groupBy(
      all.filter((each) => each.fold),
      (each) => each.fold,
    );
    const open = inGrids(all.filter((each) => !each.fold));
    const made = [...folds].map(([summary, fields]) => [folded(summary, inGrids(fields)), fields]);
    this.#folds.push(...made);
    return [
      open,
      h(
        "div",
        { class: "folds" },
        made.map(([fold]) => fold),
      ),
    ];
  }

  /** Fills the fields in, and returns the options that have none. */
  async copy(spec) {
    const options = Object.entries(this.#parts.reduce((rest, part) => part.fromSpec?.(rest) ?? rest, spec));
    const given = options.filter(([name, value]) => (value ?? null) !== null && !isDefault(name, value));
    await Promise.all(given.map(([name, value]) => this.f[name]?.copy(value)));
    return Object.fromEntries(given.filter(([name]) => !this.f[name]));
  }

  /**
   * The form's element. `steps` are shown once `file` has a table, and `submit` is given the spec and the fields'
   * values. `taken` are columns that are not on offer, and `failure` is why the last try with these answers failed.
   */
  element({ file, steps, layout, verb, submit, taken = [], failure }) {
    const check = (values) => [...this.#parts.flatMap((part) => part.check?.(values) ?? []), ...roleClashes(this.f)];
    const suspects = (name, problem) => [
      ...this.#behind(name),
      ...problem.options.flatMap((each) => this.#behind(each)),
      file.name,
    ];
    const send = (values) => submit(this.#specOf(values), values);
    const whole = form(this.fields, verb, send, { layout, check, suspects });
    let table;
    const refresh = () => {
      for (const step of steps) step.hidden = !file.chosen;
      if (file.chosen && file.chosen !== table) for (const part of this.#parts) part.picked?.((table = file.chosen));
      if (file.chosen) this.#refresh(file.chosen, taken);
      fill(this.absent, file.chosen && warningList(absentColumns(this.f, file.chosen)));
    };
    const show = () => (refresh(), this.reveal());
    show();
    file.element.addEventListener("picked", show);
    onEdit(whole, refresh);
    if (failure && file.chosen) blame(this.fields, failure, suspects);
    return whole;
  }

  /** The fields that bear on an option or a column: for a hidden option those that would show it, and else its roles. */
  #behind(name) {
    if (!Object.hasOwn(this.options, name)) {
      return this.fields.flatMap((field) => (named(field).includes(name) ? field.name : []));
    }
    const { when, section } = this.options[name];
    return [name, ...(section === "method" ? ["other"] : when.map(({ option }) => option))];
  }

  /** An answer that was carried over must not hide in a fold. */
  reveal() {
    for (const field of this.fields) {
      const value = field.peek();
      // A box that is usually ticked is an answer when it is not.
      const isAnswered =
        field.control.type === "checkbox"
          ? value !== Boolean(defaults[field.name])
          : value && !isDefault(field.name, value);
      if (field.applies && (isAnswered || field.why.children.length)) field.reveal();
    }
  }

  /** Defaults are left out, because the service refuses any option that it would not read. */
  #specOf(values) {
    const all = Object.assign({}, values, ...this.#parts.map((part) => part.toSpec?.(values)));
    return Object.fromEntries(
      Object.entries(all).filter(([name, value]) => value !== undefined && !isDefault(name, value)),
    );
  }

  #refresh(chosen, taken) {
    const leading = [this.f.decision, this.f.label].filter(Boolean);
    for (const field of leading) field.offer(columnMenuOptions(chosen));
    const except = [...taken, ...leading.map((field) => field.read())];
    for (const field of this.fields.filter((each) => each.columns && each.offer && !leading.includes(each))) {
      const offered = columnOptions(chosen, except, field.columns.kind);
      field.offer([...offered, ...(field.moreColumns?.(chosen) ?? [])]);
      if (field.columns.kind === "date")
        fill(field.hint, offered.length ? inFormWords(this.options[field.name].help) : NO_DATES);
    }
    for (const [fold] of this.#folds) fold.hidden = false; // or none of its fields would apply below
    const implied = Object.assign({}, ...this.#parts.map((part) => part.implied?.(chosen)));
    for (const field of this.fields.filter(({ name }) => Object.hasOwn(this.options, name))) {
      const isRead = this.#isRead(field.name, implied);
      field.showIf(isRead, "spec");
      if (!isRead && field.columns?.role === "exclusive" && this.f.ignore) this.#leaveOut(field);
    }
    for (const part of this.#parts) part.refresh?.(chosen, except);
    for (const [fold, fields] of this.#folds) fold.hidden = fields.every((field) => field.element.hidden);
  }

  #isRead(name, implied) {
    return this.options[name].when.every(({ option, among, given }) => {
      const answer = Object.hasOwn(implied, option)
        ? implied[option]
        : this.#isRead(option, implied)
          ? this.f[option]?.peek()
          : undefined;
      const value = answer ?? this.options[option].default;
      return among.length ? among.includes(value) : (value !== null) === given;
    });
  }

  /** A column that was named in a field which no longer applies must not become an input unseen. */
  #leaveOut(field) {
    if (!field.read()) return;
    this.f.ignore.write([...this.f.ignore.draft(), field.read()].flat());
    this.f.ignore.reveal();
    field.write(undefined);
  }
}

/** Short fields that follow each other stand side by side. */
function inGrids(items) {
  const runs = [];
  for (const item of items) {
    if (!item.control?.matches("select, input:not([type=checkbox])")) runs.push(item.element ?? item);
    else if (Array.isArray(runs.at(-1))) runs.at(-1).push(item);
    else runs.push([item]);
  }
  return runs.map((run) => (Array.isArray(run) ? grid(...run) : run));
}
