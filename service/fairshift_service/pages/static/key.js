// The API key. It is kept for this tab alone, and never goes into an address.

import { h, muted } from "./dom.js";
import { form, Problem, text } from "./form.js";

const SLOT = "fairshift-key";
const forget = document.getElementById("forget-key");
let asking = null;

export const storedKey = () => sessionStorage.getItem(SLOT);

/** Resolves once a key has been typed. Calls that need one at the same time share one dialog. */
export function askForKey(complaint) {
  asking ??= new Promise((resolve, reject) => {
    const key = text("key", "API key", { type: "password", autocomplete: "current-password", required: true });
    const accept = (values) => {
      sessionStorage.setItem(SLOT, values.key);
      forget.hidden = false;
      dialog.close("accepted");
    };
    const onclose = () => {
      dialog.remove();
      asking = null;
      if (dialog.returnValue === "accepted") resolve();
      else reject(new Problem({ status: 401, detail: "This service needs an API key." }));
    };
    const dialog = h(
      "dialog",
      { class: "card", "aria-labelledby": "key-title", onclose },
      h("h2", { id: "key-title" }, "This service needs a key"),
      muted("It is kept until you close this tab."),
      form([key], "Continue", accept),
    );
    document.body.append(dialog);
    dialog.showModal();
    if (complaint) key.complain(complaint);
  });
  return asking;
}

forget.hidden = !storedKey();
forget.addEventListener("click", () => {
  sessionStorage.removeItem(SLOT);
  location.reload();
});
