// How a file was read, and the options that override it.

import { h, muted, table } from "../dom.js";
import { inFormWords, LABELS, READ_CHOICES } from "../labels.js";
import { warningList } from "../verdict.js";
import { count, readRanges } from "../words.js";
import { select, text } from "./controls.js";
import { numeric } from "./numbers.js";

const TYPES = ["number", "category", "date"];
const AUTOMATIC = "Automatic";
const LIST_EXAMPLES = { columns: "a,b,c", missing: "-999,unknown", words: "Exempt,n/a" };

export function readOptions() {
  const placeholder = AUTOMATIC;
  return [
    ...Object.entries(READ_CHOICES).map(([name, options]) =>
      select(name, LABELS[name], Object.entries(options), { blank: AUTOMATIC }),
    ),
    ...["encoding", "sheet"].map((name) => text(name, LABELS[name], { placeholder })),
    ...Object.entries(readRanges).map(([name, range]) => numeric(name, LABELS[name], { placeholder, range })),
    ...Object.entries(LIST_EXAMPLES).map(([name, example]) => text(name, LABELS[name], { placeholder: example })),
  ];
}

/** The read options that can be to blame for a refusal. A kind of file that cannot be read is the file's own fault. */
export const suspects = (options) => options.filter((option) => option.name !== "format" || option.draft());

/** What the reader skipped, changed or guessed. */
export const surprises = (dataset) => warningList(dataset.notes.filter((note) => !note.routine));

/** What it decided as a matter of course. Given a map `types`, the user can change a type, and it is noted there. */
export function howRead(chosen, types) {
  const routine = chosen.dataset.notes.filter((note) => note.routine);
  const told = (column) =>
    routine.flatMap((note) => (note.column === column ? [inFormWords(note.message)] : [])).join(" ");
  return [muted(told(null)), columnTable(chosen, types, told)];
}

function columnTable({ dataset, preview }, types, told) {
  const typeList = ({ name, type }) => {
    const options = [...TYPES, "automatic"].map((each) => h("option", { selected: each === type }, each));
    const onchange = ({ target: { value } }) => (TYPES.includes(value) ? types.set(name, value) : types.delete(name));
    return h("select", { "aria-label": `Type of ${name}`, onchange }, options);
  };
  const rows = dataset.columns.map((column, place) => [
    h("b", { title: told(column.name) }, column.name),
    types ? typeList(column) : column.type,
    h(
      "div",
      { class: "cells" },
      preview.rows.slice(0, 4).map((row) => h("span", {}, row[place] ?? h("i", {}, "empty"))),
    ),
    count(column.distinct),
    count(column.missing),
  ]);
  return table("Columns", ["Column", LABELS.types, "First rows", "Values", "Missing"], rows, 3);
}

export const size = (dataset) => `${count(dataset.rows, "row")}, ${count(dataset.columns.length, "column")}`;
export const datasetName = (dataset) => dataset.name ?? dataset.id;

/** The values of a column that has few, each with its rows. */
export const valueCounts = ({ preview }, column) =>
  Object.hasOwn(preview.values, column) ? preview.values[column] : [];

/** The same as options for a list. */
export const valueOptions = (chosen, column) =>
  valueCounts(chosen, column).map(({ value, rows }) => [value, `${value} (${count(rows, "row")})`]);

/** The service finds a column whatever its case, and whether a space, a dash or an underscore parts its words. */
export const columnKey = (name) =>
  name
    .normalize("NFKC")
    .trim()
    .toLowerCase()
    .replace(/[\s_-]+/g, "_");

export const columnNamed = ({ dataset }, name) => dataset.columns.find((column) => column.name === name);

/** The columns, or those of one type, as options for a list. */
export function columnOptions({ dataset }, except = [], type = undefined) {
  const fits = (column) => !type || type.split(" or ").includes(column.type);
  const columns = dataset.columns.filter((column) => !except.includes(column.name) && fits(column));
  return columns.map((column) => [column.name, column.name, count(column.distinct, "value")]);
}

export const columnMenuOptions = (chosen) =>
  columnOptions(chosen).map(([name, , values]) => [name, `${name} (${values})`]);

/** Whether two uploads hold the same rows, as far as their sizes, counts and first rows can tell. */
export function isSameTable(one, other) {
  const traits = ({ dataset, preview }) => JSON.stringify([dataset.rows, dataset.size_bytes, dataset.columns, preview]);
  return traits(one) === traits(other);
}
