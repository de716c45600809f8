// The stored keys, for admins: making one, and revoking one.

import { post, remove } from "../api.js";
import { action, card, fill, h, heading, small } from "../dom.js";
import { choices, text } from "../forms/controls.js";
import { form } from "../forms/form.js";
import { keepKey } from "../key.js";
import { listing } from "../listing.js";
import { capital, joined, when } from "../words.js";

const ROLES = [
  ["developer", "Developer", "Data, jobs, audits, uploads, live names and portfolios."],
  ["reviewer", "Reviewer", "Reads everything but keys, and reviews models."],
  ["scorer", "Scorer", "Scores, and sends decisions and outcomes. Reads nothing."],
  ["admin", "Admin", "Keys, erasure and everything else."],
];

export async function keysPage(signal) {
  const [list, shown] = [h("div"), h("div", { role: "status" })];
  const dated = (time, actor) => joined(when(time), actor && `by ${actor}`);
  const revoke = async (key) => {
    if (!confirm(`Revoke the key of “${key.name}”? Whatever uses it stops within 2 seconds.`)) return;
    await remove(`keys/${key.id}`);
    fill(shown);
    await update();
  };
  const columns = {
    Holder: (key) => [key.name, small(`Made ${dated(key.created_at, key.actor)}`)],
    Role: (key) => capital(key.role),
    Status: (key) =>
      key.revoked_at
        ? ["Revoked", small(dated(key.revoked_at, key.revoked_by))]
        : action("Revoke", () => revoke(key), { class: "danger", "aria-label": `Revoke ${key.name}` }),
  };
  const empty = [
    "No stored keys",
    "On a service without any key, the first must be an admin's, and from then on every caller needs one.",
  ];
  const update = async () => fill(list, await listing("keys", { signal, name: "Keys", columns, empty }));
  await update();

  const hint = "A person, a team or a program. It is recorded with all that the key does.";
  const name = text("name", "Holder", { required: true, hint });
  const role = choices("role", "Role", "radio", ROLES, { required: true });
  const create = async (values) => {
    const made = await post("keys", values);
    if (made.actor === null) keepKey(made.key); // the first, which has just locked the service
    const secret = text("secret", `The key of ${made.name}`, { readonly: true, hint: "Copy it now. It is shown only once." });
    secret.write(made.key);
    fill(shown, secret.element);
    secret.control.select();
    name.write("");
    await update();
  };
  return [
    heading("Keys", "Who may call this service. Keys of the environment are not listed."),
    card("Make a key", form([name, role], "Make the key", create, { layout: [name.element, role.element] }), shown),
    list,
  ];
}
