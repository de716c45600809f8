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
  onnx: { name: "ONNX", note: "For onnxruntime 1.21 or later, in any language.", ending: ".onnx", fits: () => true },
  sql_check: {
    name: "Checking query",
    note: "Run it first. It returns the made-up rows that your engine gets wrong.",
    ending: "-check.sql",
    fits: (learner) => learner !== "mlp",
  },
  onnx_check: {
    name: "Checking rows",
    note: "Made-up rows, and the answers that your runtime should give.",
    ending: "-check.json",
    fits: () => true,
  },
};
const DIALECTS = {
  postgres: "PostgreSQL",
  sqlite: "SQLite",
  bigquery: "BigQuery",
  databricks: "Databricks",
  duckdb: "DuckDB",
  mysql: "MySQL or MariaDB",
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
  const dialect = select("dialect", "Database", Object.entries(DIALECTS), {
    hint: "PostgreSQL, SQLite, DuckDB, MySQL and MariaDB are tested.",
  });
  const forSql = [
    text("table", "Table of applicants", { placeholder: "applicants" }),
    text("keep", "Key column", { hint: "Optional. It is copied into the result." }),
  ];
  const submit = (query) => download(`models/${id}/export`, id + FORMATS[query.format].ending, query);
  const layout = [format.element, grid(dialect, ...forSql)];
  const whole = form([format, dialect, ...forSql], "Export", submit, { layout });
  const refresh = () => {
    dialect.showIf(format.read().startsWith("sql"));
    forSql.forEach((field) => field.showIf(format.read() === "sql"));
  };
  onEdit(whole, refresh);
  refresh();
  return card("Export", muted("The same decisions, in your own database or decision engine."), whole);
}
