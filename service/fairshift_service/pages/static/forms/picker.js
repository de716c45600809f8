// A field whose value is a data set: a file uploaded on the spot, or an earlier one.

import { get, remove, sendFile } from "../api.js";
import { action, fill, folded, h, muted } from "../dom.js";
import { mistake } from "../problem.js";
import { when } from "../words.js";
import { Field } from "./field.js";
import { blame, grid, valuesOf } from "./form.js";
import { datasetName, howRead, readOptions, size, surprises, suspects } from "./reading.js";

export const FORMATS_READ = "CSV, Excel, Parquet, JSON, SAS, Stata or SPSS, also zipped.";
const DELETED = "This file has been deleted. Upload it again: your other answers are kept.";

export const storedDatasets = async (signal) => (await get("datasets", { query: { limit: 200 }, signal })).items;

export async function loadDataset(id, signal) {
  const [dataset, preview] = await Promise.all(
    [id, `${id}/preview`].map((path) => get(`datasets/${path}`, { signal })),
  );
  return { dataset, preview };
}

export class Picker extends Field {
  /** `{dataset, preview}`, once there is one, with a `proposal` if it is asked for. Each change of it is sent up the page as an event `picked`. */
  chosen = null;
  #wanted = undefined;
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
      action("Read again", () => this.#readAgain()),
    ),
  );
  #details = folded("How it was read", this.#columns, this.#overrides);
  #clear = action("Do without this file", () => {
    this.#input.focus();
    return this.#choose("");
  });
  #proposes;
  #input;
  #earlier;

  constructor(name, label, stored, { proposes, ...settings } = {}) {
    super(name, label, h("div"), {
      ...settings,
      read: () => this.#id(),
      draft: () => this.#wanted,
      write: (id) => this.#choose(id),
    });
    this.#proposes = proposes;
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

  /** Reads the file again with these [column, type]. Tells whether it can, which an earlier upload cannot. */
  readAs(types) {
    if (!this.#file) return false;
    for (const [name, type] of types) this.#types.set(name, type);
    this.#readAgain();
    return true;
  }

  #id() {
    if (this.#whyNotReady) throw mistake(this.#whyNotReady);
    return this.chosen?.dataset.id;
  }

  #changed() {
    this.#whyNotReady = "You changed how this file is read. Choose “Read again” first.";
  }

  #take() {
    const [file] = this.#input.files;
    if (!file) return this.#choose("");
    // Its headings may be others. The form sets the types again once it knows them.
    if (this.chosen) this.#types.clear();
    // The same name again is the same file, mended. How to read it still holds.
    if (file.name !== this.#file?.name) {
      this.#types.clear();
      for (const option of this.#options) option.write(undefined);
      [this.#file, this.#wanted] = [file, undefined];
      this.#show(null);
    }
    this.#file = file;
    this.#earlier.value = "";
    return this.#upload();
  }

  #choose(id) {
    [this.#file, this.#wanted] = [null, id || undefined];
    this.#input.value = "";
    this.#earlier.value = id ?? "";
    if (this.#earlier.selectedIndex < 0) this.#earlier.selectedIndex = 0;
    this.#show(null);
    return this.#load(async (signal) => (id ? loadDataset(id, signal) : null));
  }

  async #readAgain() {
    const replaced = this.chosen?.dataset.id;
    // Delete the misread upload, which holds people's data. If that fails, it can be deleted on the Data page.
    if ((await this.#upload({ isReadAgain: true })) && replaced) await remove(`datasets/${replaced}`).catch(() => {});
  }

  #upload(marks) {
    const onProgress = (share) => fill(this.#status, share < 1 ? `Uploading: ${Math.floor(share * 100)}%` : "Reading…");
    return this.#load(async (signal) => {
      const types = [...this.#types].map(([name, type]) => `${name}:${type}`);
      const query = { ...valuesOf(this.#options), name: [...this.#file.name].slice(-200).join("") };
      if (types.length) query.types = JSON.stringify(types); // as JSON, because a name may hold a comma
      const { response } = await sendFile("datasets", this.#file, { query, signal, onProgress });
      return { ...(await loadDataset(JSON.parse(await response.text()).id, signal)), ...marks };
    });
  }

  async #load(fetchChosen) {
    this.#pending?.abort();
    const { signal } = (this.#pending = new AbortController());
    for (const field of [this, ...this.#options]) field.complain("");
    this.#whyNotReady = "This file is still being read. Try again in a moment.";
    fill(this.#status, "Reading…");
    try {
      const chosen = await fetchChosen(signal);
      if (chosen && this.#proposes) {
        // The form can be filled in without it.
        chosen.proposal = await get(`datasets/${chosen.dataset.id}/proposal`, { signal }).catch(() => null);
        signal.throwIfAborted();
      }
      this.#whyNotReady = null;
      this.#wanted = chosen?.dataset.id;
      this.complain("");
      this.#show(chosen);
      return true;
    } catch (error) {
      if (signal.aborted) return false;
      const message = error.code === "dataset_not_found" ? DELETED : blame(suspects(this.#options), error);
      const wayOut = error.errors?.[0]?.field === "types" ? " Choose another type for it, or “automatic”." : "";
      this.#whyNotReady = message ? message + wayOut : "Correct how this file is read, and choose “Read again”.";
      fill(this.#status);
      this.#clear.hidden = false;
      this.complain(message && this.#whyNotReady);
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
