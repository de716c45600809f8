// A field whose value is a data set: a file uploaded on the spot, or an earlier one.

import { get, json, remove } from "./api.js";
import { action, fill, folded, h, muted } from "./dom.js";
import { blame, Field, grid, Problem, valuesOf } from "./form.js";
import { datasetName, howRead, readOptions, size, surprises } from "./reading.js";
import { when } from "./words.js";

export const storedDatasets = async (signal) => (await get("datasets", { query: { limit: 200 }, signal })).items;

export async function loadDataset(id, signal) {
  const [dataset, preview] = await Promise.all(
    [id, `${id}/preview`].map((path) => get(`datasets/${path}`, { signal })),
  );
  return { dataset, preview };
}

export class Picker extends Field {
  /** `{dataset, preview}`, once there is one. Each change of it is sent up the page as an event `picked`. */
  chosen = null;
  #file = null;
  #types = new Map();
  #options = readOptions();
  #pending = null;
  #whyNotReady = null;
  #status = h("p", { class: "status", role: "status" });
  #notes = h("div");
  #columns = h("div");
  #overrides = h(
    "div",
    { oninput: () => this.#changed() },
    h("h3", {}, "Read it differently"),
    grid(...this.#options),
    h(
      "div",
      { class: "submit" },
      action("Read again", () => this.#upload()),
    ),
  );
  #details = folded("How it was read", this.#columns, this.#overrides);
  #clear = action("Do without this file", () => {
    this.#input.focus();
    return this.#choose("");
  });
  #input;
  #earlier;

  constructor(name, label, stored, settings = {}) {
    super(name, label, h("div"), { ...settings, read: () => this.#id(), write: (id) => this.#choose(id) });
    const options = stored.map((each) =>
      h("option", { value: each.id }, `${datasetName(each)} · ${size(each)} · ${when(each.created_at)}`),
    );
    this.#input = h("input", { type: "file", "aria-label": `${label}: upload a file`, onchange: () => this.#take() });
    // Cleared on each click, so that choosing the same file again, after mending it, still fires a change.
    this.#input.addEventListener("click", () => (this.#input.value = ""));
    this.#earlier = h(
      "select",
      {
        "aria-label": `${label}: earlier upload`,
        hidden: !stored.length,
        onchange: (e) => this.#choose(e.target.value),
      },
      h("option", { value: "" }, "or choose an earlier upload"),
      options,
    );
    fill(this.control, h("div", { class: "sources" }, this.#input, this.#earlier), this.#status);
    if (!this.required) this.control.append(h("div", { class: "quiet" }, this.#clear));
    this.element.append(this.#notes, this.#details);
    this.element.classList.add("picker");
    this.#columns.addEventListener("change", () => this.#changed());
    this.#details.hidden = this.#clear.hidden = true;
  }

  #id() {
    if (this.#whyNotReady) throw Problem.at(this.name, this.#whyNotReady);
    return this.chosen?.dataset.id;
  }

  #changed() {
    this.#whyNotReady = "You changed how this file is read. Choose “Read again” first.";
  }

  #take() {
    this.#file = this.#input.files[0] ?? null;
    this.#earlier.value = "";
    this.#types.clear();
    for (const option of this.#options) option.write(undefined);
    this.#show(null);
    return this.#file ? this.#upload() : this.#choose("");
  }

  #choose(id) {
    this.#file = null;
    this.#input.value = "";
    this.#earlier.value = id ?? "";
    this.#show(null);
    return this.#load(async (signal) => (id ? loadDataset(id, signal) : null));
  }

  async #upload() {
    const replaced = this.chosen?.dataset.id;
    const types = [...this.#types].map(([name, type]) => `${name}:${type}`);
    const query = { ...valuesOf(this.#options), name: [...this.#file.name].slice(-200).join("") };
    if (types.length) query.types = JSON.stringify(types); // as JSON, because a name may hold a comma
    const onProgress = (share) => fill(this.#status, share < 1 ? `Uploading: ${Math.floor(share * 100)}%` : "Reading…");
    const loaded = await this.#load(async (signal) => {
      const { id } = await json("POST", "datasets", { body: this.#file, query, signal, onProgress });
      return loadDataset(id, signal);
    });
    // Delete the misread upload, which holds people's data. If that fails, it can be deleted on the Data page.
    if (loaded && replaced) await remove(`datasets/${replaced}`).catch(() => {});
  }

  async #load(fetchChosen) {
    this.#pending?.abort();
    const { signal } = (this.#pending = new AbortController());
    for (const field of [this, ...this.#options]) field.complain("");
    this.#whyNotReady = "This file is still being read. Try again in a moment.";
    fill(this.#status, "Reading…");
    try {
      const chosen = await fetchChosen(signal);
      this.#whyNotReady = null;
      this.complain("");
      this.#show(chosen);
      return true;
    } catch (error) {
      if (signal.aborted) return false;
      if (error.errors?.[0]?.field === "types") {
        // Other read options may have removed a column whose type was set. Its menu is gone too, so forget the types.
        this.#types.clear();
        this.#show(this.chosen);
      }
      this.#whyNotReady = error.message;
      fill(this.#status);
      this.#clear.hidden = false;
      this.complain(blame(this.#options, error));
      return false;
    }
  }

  #show(chosen) {
    this.chosen = chosen;
    const { dataset } = chosen ?? {};
    fill(this.#status, chosen && [h("b", {}, datasetName(dataset)), ` · ${size(dataset)}`]);
    fill(this.#notes, chosen && surprises(dataset));
    fill(
      this.#columns,
      chosen && howRead(chosen, this.#file && this.#types),
      !this.#file && muted("To read it differently, upload the file again."),
    );
    this.#overrides.hidden = !this.#file;
    this.#details.hidden = this.#clear.hidden = !chosen && !this.#file;
    this.element.dispatchEvent(new Event("picked", { bubbles: true }));
  }
}
