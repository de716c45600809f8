// Work that goes on in the service, a job or a search: its progress, and how it ended.

import { follow, isActive, post } from "../api.js";
import { action, alert, card, fill, footer, h, muted } from "../dom.js";
import { inFormWords } from "../labels.js";
import { deleteButton } from "../listing.js";
import { capital } from "../words.js";
import { troublePage } from "./trouble.js";

/**
 * A page under the heading `top`. It shows the progress, with what `meanwhile` gives, and then the `actions` and the
 * `content` that `conclude` gives. `question` is asked before the work is deleted.
 */
export async function workPage(collection, work, { signal, top, title, noun, question, meanwhile, conclude }) {
  const body = h("div");
  const page = h("div", {}, top, body);
  const end = async (ended) => {
    const { actions, content } = await conclude(ended);
    const hadFocus = body.contains(document.activeElement);
    fill(top.querySelector(".actions"), actions);
    fill(body, content, footer(deleteButton(`${collection}/${work.id}`, question, `#/${collection}`)));
    if (hadFocus) top.querySelector("h1").focus();
  };
  if (!isActive(work)) return (await end(work), page);

  const [bar, stage, more] = [h("progress", { "aria-label": "Progress" }), h("p", { role: "status" }), h("div")];
  const say = (text) => stage.textContent !== text && fill(stage, text);
  const onChange = (now) => {
    const { status, progress, attempts } = now;
    bar.value = progress.fraction;
    const attempt = attempts > 1 ? ` (attempt ${attempts})` : "";
    say(status === "queued" ? "Waiting for a worker" : capital(progress.stage) + attempt);
    const shown = meanwhile?.(now);
    if (shown?.textContent !== more.textContent) fill(more, shown);
  };
  onChange(work);
  const cancel = action(`Cancel the ${noun}`, () => post(`${collection}/${work.id}/cancel`), { class: "danger" });
  const note = muted(`You can leave this page. The ${noun} goes on.`);
  fill(body, card(title, stage, bar, note, footer(cancel)), more);
  const onTrouble = (error) => say(`${error.message} Trying again…`);
  const reload = () => location.reload();
  follow(collection, work, { signal, everyMs: 400, onChange, onTrouble })
    .then(end)
    .catch((error) => fill(page, troublePage(error, reload)));
  return page;
}

export function unfinished(noun, { status, error }) {
  if (status === "cancelled")
    return card(`The ${noun} was cancelled`, muted("Choose “Change and run again” to start it anew."));
  return card(`The ${noun} failed`, alert(inFormWords(error?.message)));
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
