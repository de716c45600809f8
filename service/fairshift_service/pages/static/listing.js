// Lists of what the service stores, and deleting from them.

import { get, remove } from "./api.js";
import { action, h, muted, table, tableRow } from "./dom.js";

// About a screenful of rows.
const PAGE = 25;

/** A table of a collection, newest first, that fetches older rows on request. */
export async function listing(path, { signal, query, name, headings, cells, empty }) {
  const fetchPage = (cursor) => get(path, { query: { ...query, limit: PAGE, cursor }, signal });
  let page = await fetchPage();
  if (!page.items.length)
    return h("section", { class: "card empty" }, h("h2", {}, empty.title), muted(empty.text), empty.next);
  const shown = table(name, headings, page.items.map(cells));
  const more = action("Show older", async () => {
    page = await fetchPage(page.next_cursor);
    const rows = page.items.map((item) => tableRow(cells(item)));
    shown.querySelector("tbody").append(...rows);
    rows[0]?.querySelector("a").focus();
    more.hidden = !page.next_cursor;
  });
  more.hidden = !page.next_cursor;
  return h("section", { class: "card listing" }, shown, more);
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
