// Choosing two jobs, which the service then draws side by side.

import { get } from "../api.js";
import { alert, card, fill, h, heading, link, muted } from "../dom.js";
import { select } from "../forms/controls.js";
import { grid } from "../forms/form.js";
import { drawn } from "../listing.js";
import { joined, method, shortId, titleOf } from "../words.js";

export async function comparePage(signal, ...asked) {
  const { items } = await get("jobs", { query: { status: "succeeded", limit: 200 }, signal });
  const top = heading("Compare two jobs", "Their verdicts, their figures, and the options in which they differ.");
  const named = new Map(items.map((job) => [job.id, joined(shortId(job.id), titleOf(job), method(job.spec))]));
  for (const id of asked) if (id && !named.has(id)) named.set(id, shortId(id));
  if (named.size < 2)
    return [top, card("Not yet", muted("This needs two finished jobs. ", link("#/jobs/new", "Start a job")))];

  const lists = ["First job", "Second job"].map((label) => select(label, label, [...named]));
  lists[0].write(asked[0]);
  lists[1].write(asked[1] ?? [...named.keys()].find((id) => id !== lists[0].read()));
  const result = h("div");
  const chosen = () => lists.map((list) => list.read());
  const update = async () => {
    const ids = chosen();
    history.replaceState(null, "", `#/jobs/compare/${ids.join("/")}`);
    const gone = "One of these jobs has been deleted. Choose another above.";
    const content = await drawn(`views/jobs/${ids.join("/")}`, { signal }).catch((error) =>
      card(null, alert(error.code === "job_not_found" ? gone : error.message)),
    );
    if (String(ids) === String(chosen())) fill(result, content);
  };
  await update();
  return [top, h("section", { class: "card bare", onchange: update }, grid(...lists)), result];
}
