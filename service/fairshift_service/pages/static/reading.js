// How a file was read, and the options that override it.

import { h, muted, table } from "./dom.js";
import { numeric, select, text } from "./form.js";
import { warningList } from "./verdict.js";
import { count } from "./words.js";

const TYPES = ["number", "category", "date"];
const AUTOMATIC = "Automatic";

export function readOptions() {
  const choose = (name, label, options) => select(name, label, Object.entries(options), { blank: AUTOMATIC });
  const placeholder = AUTOMATIC;
  return [
    choose("format", "Format", { csv: "CSV", xlsx: "Excel", parquet: "Parquet", json: "JSON", jsonl: "JSON Lines" }),
    choose("separator", "Separator", {
      comma: "Comma",
      semicolon: "Semicolon",
      tab: "Tab",
      pipe: "Pipe",
      space: "Space",
    }),
    choose("decimal", "Decimal mark", { ".": "Point: 1,234.5", ",": "Comma: 1.234,5" }),
    choose("date_order", "Dates", { dmy: "Day first", mdy: "Month first", ymd: "Year first" }),
    choose("header", "First row", { true: "Column names", false: "Data" }),
    choose("merge_spellings", "“Male” and “male”", { true: "One value", false: "Two values" }),
    choose("keep_empty", "Empty rows", { true: "Keep", false: "Skip" }),
    text("encoding", "Encoding", { placeholder }),
    text("sheet", "Sheet", { placeholder }),
    numeric("skip_rows", "Lines above the table", { placeholder }),
    numeric("skip_after_header", "Rows under the header", { placeholder }),
    numeric("skip_footer", "Rows below the table", { placeholder }),
    text("columns", "Column names", { placeholder: "a,b,c" }),
    text("missing", "Also means missing", { placeholder: "-999,unknown" }),
  ];
}

/** What the reader skipped, changed or guessed. */
export const surprises = (dataset) => warningList(dataset.notes.filter((note) => !note.routine));

/** What it decided as a matter of course. Given a map `types`, the user can change a type, and it is noted there. */
export function howRead(chosen, types) {
  const routine = chosen.dataset.notes.filter((note) => note.routine);
  const told = (column) => routine.flatMap((note) => (note.column === column ? [note.message] : [])).join(" ");
  return [muted(told(null)), columnTable(chosen, types, told)];
}

function columnTable({ dataset, preview }, types, told) {
  const typeList = ({ name, type }) => {
    const options = TYPES.map((each) => h("option", { selected: each === type }, each));
    const onchange = (event) => types.set(name, event.target.value);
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
  return table("Columns", ["Column", "Type", "First rows", "Values", "Missing"], rows, 3);
}

export const size = (dataset) => `${count(dataset.rows, "row")}, ${count(dataset.columns.length, "column")}`;
export const datasetName = (dataset) => dataset.name ?? dataset.id;

/** The values of a column that has few, as options for a list. */
export function valueOptions({ preview }, column) {
  const values = Object.hasOwn(preview.values, column) ? preview.values[column] : [];
  return values.map(({ value, rows }) => [value, `${value} (${count(rows, "row")})`]);
}

export function columnOptions({ dataset }, except = []) {
  const columns = dataset.columns.filter((column) => !except.includes(column.name));
  return columns.map((column) => [column.name, column.name, count(column.distinct, "value")]);
}
