// One question of a form. It is named as the API names it, so that the service's errors land beside it.

import { fill, h } from "../dom.js";

let fieldCount = 0;

export class Field {
  #wanted = new Map();

  /**
   * `control` is one input, or holds several.
   * `read` gives the value to send, or undefined when the field is empty; it throws a `mistake` for a wrong one.
   * `draft` gives what was entered, right or wrong, and `write` puts that back. `copy` takes a stored spec's value.
   * `answersFor` names other options whose errors belong here.
   */
  constructor(name, label, control, { read, write, draft = read, copy = write, hint, required, answersFor = [] }) {
    Object.assign(this, { name, label, control, read, write, draft, copy, required, answersFor });
    const id = `field-${++fieldCount}`;
    const isGroup = !control.matches("input, select, textarea");
    this.hint = h("small", { id: `${id}-hint` }, hint);
    this.error = h("p", { id: `${id}-error`, class: "error", role: "alert" });
    this.why = h("div", { id: `${id}-why`, class: "why" });
    const caption = isGroup ? h("legend", {}, label) : h("label", { for: id }, label);
    const parts = control.type === "checkbox" ? [control, caption] : [caption, control];
    const attributes = { class: `field ${control.type ?? ""}`, oninput: () => this.complain("") };
    this.element = h(isGroup ? "fieldset" : "div", attributes, parts, this.why, this.hint, this.error);
    this.described = isGroup ? this.element : control;
    this.described.id = id;
    this.described.setAttribute("aria-describedby", `${id}-why ${id}-hint ${id}-error`);
  }

  /** A hidden field is not sent: the service refuses an option that does not apply. */
  get applies() {
    return !this.element.closest("[hidden]");
  }

  /** It is shown while every `asker` wants it. */
  showIf(condition, asker = "form") {
    this.#wanted.set(asker, condition);
    this.element.hidden = ![...this.#wanted.values()].every(Boolean);
  }

  /** The value, or undefined if it is wrong. For what depends on a field while it is being filled in. */
  peek() {
    try {
      return this.read();
    } catch {
      return undefined;
    }
  }

  complain(message) {
    fill(this.error, message || null);
    this.described.ariaInvalid = message ? "true" : null;
    if (message) this.reveal();
  }

  /** Why its answer was proposed, and what is left for the user to say. */
  explain({ reason, question } = {}) {
    const line = (kind, title, text) => (text ? h("p", { class: kind }, h("b", {}, title), text) : null);
    fill(this.why, line("reason", "Proposed. ", reason), line("question", "For you to say. ", question));
  }

  reveal() {
    for (let fold = this.element; (fold = fold.parentElement?.closest("details"));) fold.open = true;
  }

  focus() {
    (this.element.querySelector("input, select, textarea") ?? this.element).focus();
  }
}
