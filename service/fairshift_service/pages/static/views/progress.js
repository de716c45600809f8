// Work that goes on in the service, a job or a search: its progress, and the report that it ends with.

import { follow, isActive, post, send } from "../api.js";
import { action, alert, card, fill, h, muted } from "../dom.js";
import { inFormWords } from "../labels.js";
import { capital } from "../words.js";
import { troublePage } from "./trouble.js";

// The one text that is taken as HTML: the service's own report page, which it has escaped.
const reportPolicy = globalThis.trustedTypes?.createPolicy("report", { createHTML: (page) => page });

export async function embeddedReport(path, signal) {
  const page = await (await send("GET", path, { signal })).response.text();
  const report = new DOMParser()
    .parseFromString(reportPolicy?.createHTML(page) ?? page, "text/html")
    .querySelector(".report");
  // Here its advice is followed in a form. The downloaded report keeps the API's names.
  for (const advice of report.querySelectorAll(".warnings small, #advice")) {
    const texts = document.createTreeWalker(advice, NodeFilter.SHOW_TEXT);
    while (texts.nextNode()) texts.currentNode.data = inFormWords(texts.currentNode.data);
  }
  return report;
}

/**
 * A page under the heading `top`. It shows the progress, with what `meanwhile` gives, and then the `actions` and the
 * `content` that `conclude` gives.
 */
export async function workPage(collection, work, { signal, top, title, noun, meanwhile = () => null, conclude }) {
  const body = h("div");
  const page = h("div", {}, top, body);
  const end = async (ended) => {
    const { actions, content } = await conclude(ended);
    const hadFocus = body.contains(document.activeElement);
    fill(top.querySelector(".actions"), actions);
    fill(body, content);
    if (hadFocus) top.querySelector("h1").focus();
  };
  if (!isActive(work)) return (await end(work), page);

  const [bar, stage, more] = [h("progress", { "aria-label": "Progress" }), h("p", { role: "status" }), h("div")];
  const say = (text) => stage.textContent !== text && fill(stage, text);
  const onChange = (now) => {
    const { status, progress, attempts } = now;
    bar.value = progress.fraction;
    say(
      status === "queued"
        ? "Waiting for a worker"
        : capital(progress.stage) + (attempts > 1 ? ` (attempt ${attempts})` : ""),
    );
    const shown = meanwhile(now);
    if (shown?.textContent !== more.textContent) fill(more, shown);
  };
  onChange(work);
  const cancel = action(`Cancel the ${noun}`, () => post(`${collection}/${work.id}/cancel`), { class: "danger" });
  const note = muted(`You can leave this page. The ${noun} goes on.`);
  fill(body, card(title, stage, bar, note, h("div", { class: "submit" }, cancel)), more);
  follow(collection, work, {
    signal,
    everyMs: 400,
    onChange,
    onTrouble: (error) => say(`${error.message} Trying again…`),
  })
    .then(end)
    .catch((error) =>
      fill(
        page,
        troublePage(error, () => location.reload()),
      ),
    );
  return page;
}

export function unfinished(noun, { status, error }) {
  if (status === "cancelled")
    return card(`The ${noun} was cancelled`, muted("Choose “Change and run again” to start it anew."));
  return card(`The ${noun} failed`, alert(error && inFormWords(error.message)));
}

export function statusBadge({ status, progress }) {
  const done = status === "running" && progress ? ` ${Math.round(progress.fraction * 100)}%` : "";
  return h("span", { class: `badge ${status}` }, status === "succeeded" ? "Finished" : capital(status) + done);
}

/** A list's cell that `show` draws anew as the work goes on. */
export function statusCell(collection, work, signal, show) {
  const cell = h("span", {}, show(work));
  // On trouble the cell keeps the last status known, and the work's own page tells what is wrong.
  follow(collection, work, { signal, everyMs: 2000, onChange: (now) => fill(cell, show(now)) }).catch(() => {});
  return cell;
}
