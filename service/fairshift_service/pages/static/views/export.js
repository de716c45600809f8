// Downloads of a model that run without fairshift.

import { download } from "../api.js";
import { card, muted } from "../dom.js";
import { choices, select, text } from "../forms/controls.js";
import { form, grid, onEdit } from "../forms/form.js";

const FORMATS = {
  scorecard: {
    name: "Points table",
    note: "CSV, for a spreadsheet or a decision engine.",
    ending: "-scorecard.csv",
    fits: (learner) => learner === "scorecard",
  },
  sql: {
    name: "SQL",
    note: "One SELECT that scores a table of applicants.",
    ending: ".sql",
    fits: (learner) => learner !== "mlp",
  },
  onnx: { name: "ONNX", note: "For onnxruntime, in any language.", ending: ".onnx", fits: () => true },
};
const DIALECTS = {
  postgres: "PostgreSQL",
  sqlite: "SQLite",
  bigquery: "BigQuery",
  databricks: "Databricks",
  duckdb: "DuckDB",
  mysql: "MySQL",
  redshift: "Redshift",
  snowflake: "Snowflake",
  tsql: "SQL Server",
  trino: "Trino",
};

export function exporting({ id, learner }) {
  const offered = Object.entries(FORMATS).filter(([, { fits }]) => fits(learner));
  const options = offered.map(([code, { name, note }]) => [code, name, note]);
  const format = choices("format", "Export as", "radio", options);
  format.write(offered[0][0]);
  const forSql = [
    select("dialect", "Database", Object.entries(DIALECTS), {
      hint: "PostgreSQL and SQLite are tested. Check any other's scores.",
    }),
    text("table", "Table of applicants", { placeholder: "applicants" }),
    text("keep", "Key column", { hint: "Optional. It is copied into the result." }),
  ];
  const submit = (query) => download(`models/${id}/export`, id + FORMATS[query.format].ending, query);
  const whole = form([format, ...forSql], "Export", submit, { layout: [format.element, grid(...forSql)] });
  const refresh = () => forSql.forEach((field) => field.showIf(format.read() === "sql"));
  onEdit(whole, refresh);
  refresh();
  return card("Export", muted("The same decisions, in your own database or decision engine."), whole);
}
