// What goes wrong, whether the service says so or the app finds it first.
import { inFormWords, optionsIn } from "./labels.js";

/** A problem document, or a complaint of the app's own in that shape. */
export class Problem extends Error {
  constructor({ detail, status, code, errors = [], causes }) {
    // Only the service speaks in the API's names. It puts a field's own in front of some messages.
    const worded = (text) => (status ? inFormWords(text) : text);
    const bare = ({ field, message }) => (message.startsWith(`${field}: `) ? message.slice(field.length + 2) : message);
    super(worded(errors.length > 0 && code === "invalid_request" ? errors.map(bare).join(" ") : detail));
    Object.assign(this, { status, code, causes, options: optionsIn(detail) });
    this.errors = errors.map((error) => ({ ...error, message: worded(bare(error)) }));
  }

  static at(field, message) {
    return new Problem({ detail: message, errors: [{ field, message }] });
  }
}

/** What a field's `read` throws. The form puts it beside that field. */
export const mistake = (detail) => new Problem({ detail });
