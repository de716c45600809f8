// What goes wrong, whether the service says so or the app finds it first.

/** A problem document, or a complaint of the app's own in that shape. */
export class Problem extends Error {
  constructor({ detail, status, code, errors = [], causes }) {
    super(detail);
    Object.assign(this, { status, code, errors, causes });
  }

  static at(field, message) {
    return new Problem({ detail: message, errors: [{ field, message }] });
  }
}

/** What a field's `read` throws. The form puts it beside that field. */
export const mistake = (detail) => new Problem({ detail });
