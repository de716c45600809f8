// The API key. It is kept for this tab alone, and never goes into an address. Forgetting it in one tab locks them all.

import { h, muted } from "./dom.js";
import { text } from "./forms/controls.js";
import { form } from "./forms/form.js";
import { Problem } from "./problem.js";

const SLOT = "fairshift-key";
// All tabs share a mark that changes whenever a key is forgotten, and a tab's key counts only under the mark that it
// was typed under. A message between tabs would miss one that is asleep, on another page, or closed and restored.
const MARK = "fairshift-forgotten";
const forget = document.getElementById("forget-key");
let asking = null;

const sharedMark = () => localStorage.getItem(MARK) ?? "";
const isForgotten = () => sessionStorage.getItem(SLOT) && (sessionStorage.getItem(MARK) ?? "") !== sharedMark();

export const storedKey = () => (isForgotten() ? null : sessionStorage.getItem(SLOT));

export function keepKey(key) {
  sessionStorage.setItem(SLOT, key);
  sessionStorage.setItem(MARK, sharedMark());
  forget.hidden = false;
}

/** Resolves once a key has been typed. Calls that need one at the same time share one dialog. */
export function askForKey(complaint) {
  asking ??= new Promise((resolve, reject) => {
    const key = text("key", "API key", { type: "password", autocomplete: "current-password", required: true });
    const accept = (values) => {
      keepKey(values.key);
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

function lockIfForgotten() {
  if (!isForgotten()) return;
  sessionStorage.clear();
  document.querySelector("main").replaceChildren(); // at once, and even if the service cannot be reached
  location.reload();
}

for (const event of ["storage", "pageshow", "visibilitychange"]) addEventListener(event, lockIfForgotten);
forget.hidden = !storedKey();
forget.addEventListener("click", async () => {
  sessionStorage.clear(); // the forms' drafts too
  localStorage.setItem(MARK, crypto.getRandomValues(new Uint32Array(2)).join("-"));
  await displaceBrowsersKey();
  location.reload();
});
