// Calls to the service. Addresses are relative, so that the app also works under a proxy's prefix.

import { h } from "./dom.js";
import { askForKey, storedKey } from "./key.js";
import { Problem } from "./problem.js";

export const get = (path, options) => json("GET", path, options);
export const post = (path, data, options) => json("POST", path, { body: JSON.stringify(data), ...options });
export const put = (path, data) => json("PUT", path, { body: JSON.stringify(data) });
export const remove = (path) => send("DELETE", path);

/** Null for what has been deleted. */
export async function getIfKept(path, options) {
  try {
    return await get(path, options);
  } catch (error) {
    if (error.status !== 404) throw error;
    return null;
  }
}

export async function json(method, path, options) {
  return JSON.parse(await (await send(method, path, options)).response.text());
}

/** The finished request, whose `response` is a blob. Where a key is wanted, it asks for one and tries again. */
export async function send(method, path, options = {}) {
  for (;;) {
    const key = storedKey();
    const request = await exchange(method, path, key, options);
    if (request.status < 400) return request;
    const problem = await problemOf(request);
    if (problem.code !== "unauthorized" && problem.code !== "scoring_only") throw problem;
    if (key !== storedKey()) continue; // another call has got a new key meanwhile
    await askForKey(key && (problem.code === "scoring_only" ? problem.message : "The service refused this key."));
  }
}

/**
 * Posts a file as it is on disk now. Chromium refuses to send a File that has changed since it was first used, as one
 * has that was refused and then mended. A copy made by FormData has not been used yet, so never read `file` itself.
 */
export async function sendFile(path, file, options) {
  const holder = new FormData();
  holder.append("file", file, file.name);
  const body = holder.get("file");
  try {
    return await send("POST", path, { ...options, body });
  } catch (error) {
    // A file that cannot be read fails just as a network does.
    const isReadable = () =>
      body
        .stream()
        .getReader()
        .read()
        .then(Boolean, () => false);
    if (error.status !== 0 || (await isReadable())) throw error;
    throw new Problem({ detail: "The file cannot be read. It may have been moved or changed: choose it again." });
  }
}

/** A plain link could not carry the key. */
export async function download(path, name, query) {
  save((await send("GET", path, { query })).response, name);
}

export function save(blob, name) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export const isActive = (job) => job.status === "queued" || job.status === "running";

/** Follows a job or a search to its end, through a restart of the service too. */
export async function follow(collection, job, { signal, everyMs, onChange, onTrouble = () => {} }) {
  while (isActive(job)) {
    await new Promise((resolve) => setTimeout(resolve, everyMs));
    try {
      job = await get(`${collection}/${job.id}`, { signal });
      onChange(job);
    } catch (error) {
      if (!(error.status === 0 || error.status >= 500)) throw error;
      onTrouble(error);
    }
  }
  return job;
}

// XMLHttpRequest, because fetch cannot tell how far an upload has come.
function exchange(method, path, key, { body, query = {}, headers = {}, signal, onProgress }) {
  const pairs = Object.entries(query).flatMap(([name, values]) => [values ?? []].flat().map((value) => [name, value]));
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const request = new XMLHttpRequest();
    const abort = () => request.abort();
    request.open(method, pairs.length ? `${path}?${new URLSearchParams(pairs)}` : path);
    request.responseType = "blob";
    for (const [name, value] of Object.entries(headers)) request.setRequestHeader(name, value);
    if (key)
      request.setRequestHeader("Authorization", `Bearer ${String.fromCharCode(...new TextEncoder().encode(key))}`);
    if (onProgress) request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.onload = () => resolve(request);
    request.onerror = () => reject(new Problem({ status: 0, detail: "The service cannot be reached." }));
    request.onabort = () => reject(signal?.reason);
    request.onloadend = () => signal?.removeEventListener("abort", abort);
    signal?.addEventListener("abort", abort);
    request.send(body);
  });
}

async function problemOf(request) {
  if (request.response?.type.startsWith("application/problem+json")) {
    return new Problem(JSON.parse(await request.response.text()));
  }
  return new Problem({ status: request.status, detail: `The service answered with status ${request.status}.` });
}
