// What a form remembers, for each entry of the tab's history: its answers, and the request that it last sent.

import { post } from "../api.js";
import { onEdit } from "./form.js";

// randomUUID is offered on HTTPS and localhost alone.
const randomKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** Make it before the page's first `await`, while the history's current entry is still the page's own. */
export class Draft {
  #slot;

  constructor() {
    if (!history.state?.draft) history.replaceState({ draft: randomKey() }, "");
    this.#slot = `fairshift-draft-${history.state.draft}`;
  }

  get #kept() {
    return JSON.parse(sessionStorage.getItem(this.#slot)) ?? {};
  }

  #keep(more) {
    sessionStorage.setItem(this.#slot, JSON.stringify({ ...this.#kept, ...more }));
  }

  /** Puts back the answers of an earlier visit, and tells whether there was one. */
  async restore(fields) {
    const { answers } = this.#kept;
    if (answers) await Promise.all(fields.map((field) => field.write(answers[field.name])));
    return Boolean(answers);
  }

  watch(form, fields) {
    const save = () => this.#keep({ answers: Object.fromEntries(fields.map((field) => [field.name, field.draft()])) });
    onEdit(form, save);
    form.addEventListener("submit", save);
  }

  /** Starts a job, a search or an audit. The same request again gives the one that it started. */
  async start(path, spec, signal) {
    const { sent } = this.#kept;
    const isRepeat = sent?.request === JSON.stringify(spec);
    const key = isRepeat ? sent.key : randomKey();
    this.#keep({ sent: { request: JSON.stringify(spec), key } });
    const started = await post(path, spec, { signal, headers: { "Idempotency-Key": key } });
    if (!isRepeat || !["failed", "cancelled"].includes(started.status)) return started;
    this.#keep({ sent: null });
    return this.start(path, spec, signal);
  }
}
