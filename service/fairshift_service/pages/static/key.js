// The API key. It is kept for this tab alone, and never goes into an address.

import { h, muted } from "./dom.js";
import { text } from "./forms/controls.js";
import { form } from "./forms/form.js";
import { Problem } from "./problem.js";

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
    forget.hidden = false;
    document.body.append(dialog);
    dialog.showModal();
    if (complaint) key.complain(complaint);
  });
  return asking;
}

/**
 * A browser keeps the key that was typed at its own prompt, for a report or the API's page, and no script can delete
 * it. It does keep only one, so give it one that opens nothing. `web/access.py` has the service's half of this.
 */
function displaceBrowsersKey() {
  return new Promise((resolve) => {
    const request = new XMLHttpRequest();
    request.open("GET", "forget-key", true, "forgotten", "forgotten");
    request.onloadend = resolve;
    request.send();
  });
}

forget.hidden = !storedKey();
forget.addEventListener("click", async () => {
  sessionStorage.clear(); // the forms' drafts too
  await displaceBrowsersKey();
  location.reload();
});
