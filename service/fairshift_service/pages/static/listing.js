// What the service stores: lists of it, the pages that it draws of it, and deleting it.

import { download, get, remove, send } from "./api.js";
import { action, h, muted, table, tableRow } from "./dom.js";

// About a screenful of rows.
const PAGE = 25;
// The one text that is taken as HTML: what the service has drawn, and so escaped.
const reportPolicy = globalThis.trustedTypes?.createPolicy("report", { createHTML: (page) => page });

/** A table of a collection, newest first, that fetches older rows on request. `columns` gives each heading's cell. */
export async function listing(
  path,
  { signal, query, name, columns, further = "Show older", empty: [title, text, next] },
) {
  const fetchPage = (cursor) => get(path, { query: { ...query, limit: PAGE, cursor }, signal });
  let page = await fetchPage();
  if (!page.items.length) return h("section", { class: "card empty" }, h("h2", {}, title), muted(text), next);
  const shown = tableOf(name, columns, page.items);
  const more = action(further, async () => {
    page = await fetchPage(page.next_cursor);
    const rows = page.items.map((item) => tableRow(cellsOf(columns, item)));
    shown.querySelector("tbody").append(...rows);
    rows[0]?.querySelector("a, button")?.focus();
    more.hidden = !page.next_cursor;
  });
  more.hidden = !page.next_cursor;
  return h("section", { class: "card listing" }, shown, more);
}

const cellsOf = (columns, item) => Object.values(columns).map((cell) => cell(item));

export function tableOf(name, columns, items) {
  const rows = items.map((item) => cellsOf(columns, item));
  return table(name, Object.keys(columns), rows);
}

export async function drawn(path, options) {
  const page = await (await send("GET", path, options)).response.text();
  return new DOMParser().parseFromString(reportPolicy?.createHTML(page) ?? page, "text/html").querySelector(".report");
}

/** The report of a job, a search, an audit or a portfolio, under buttons that save it. `more` has other files' names by button. */
export async function savedReport(collection, id, signal, more) {
  const path = `${collection}/${id}`;
  const saver = (text, file, from = `${path}/${file}`) => action(text, () => download(from, `${id}-${file}`));
  const buttons = [
    saver("Download the report", "report.html"),
    Object.entries(more ?? {}).map(([text, file]) => saver(text, file)),
    saver("JSON", "report.json", ["jobs", "portfolios"].includes(collection) ? `${path}/report` : path),
    action("Print", () => print()),
  ];
  return [h("div", { class: "actions quiet" }, buttons), await drawn(`${path}/report.html`, { signal })];
}

/** `question` is a text, or a function that finds it out at the time. */
export function deleteButton(path, question, then) {
  const run = async () => {
    if (!confirm(typeof question === "string" ? question : await question())) return;
    await remove(path);
    location.hash = then;
  };
  return action("Delete", run, { class: "danger" });
}
