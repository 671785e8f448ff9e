// The REST API. The token travels only as a header, so no other site can make a request with it.

import { h, showError } from "./dom.js";

const KEY = "equiloop-token";

export const token = () => sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY);

export function signIn(secret, remember = false) {
  (remember ? localStorage : sessionStorage).setItem(KEY, secret);
}

export function signOut(reason) {
  sessionStorage.removeItem(KEY);
  localStorage.removeItem(KEY);
  dispatchEvent(new CustomEvent("signedout", { detail: reason }));
}

class Unreachable extends Error {
  message = "The server does not answer.";
}

async function request(path, { headers, ...settings } = {}) {
  headers = { Authorization: `Bearer ${token()}`, ...headers };
  const response = await fetch(`v1/${path}`, { ...settings, headers }).catch((error) => {
    throw error.name === "AbortError" ? error : new Unreachable();
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  const Failure = [502, 503, 504].includes(response.status) ? Unreachable : Error;
  const error = new Failure(problem.detail ?? `The server answered ${response.status}.`);
  if (response.status === 401) signOut(new Error("The server does not accept this token."));
  throw error;
}

export const get = async (path, signal) => (await request(path, { signal })).json();

export const remove = (path) => request(path, { method: "DELETE" });

/** `content` is a FormData, or anything else to send as JSON. */
export async function post(path, content) {
  const settings =
    content instanceof FormData
      ? { body: content }
      : { body: JSON.stringify(content), headers: { "Content-Type": "application/json" } };
  return (await request(path, { method: "POST", ...settings })).json();
}

/** An address for one of a job's files, good until `signal` says that the page was left. */
export async function fileAddress(job, name, signal) {
  const response = await request(`jobs/${job.id}/files/${encodeURIComponent(name)}`, { signal });
  const address = URL.createObjectURL(await response.blob());
  signal.addEventListener("abort", () => URL.revokeObjectURL(address));
  return address;
}

export async function download(job, name, signal) {
  h("a", { href: await fileAddress(job, name, signal), download: name }).click();
}

/** Call `step` every second until it returns true or the page is left. It outlasts a restart. */
export async function poll(signal, step) {
  let lost = false;
  while (!signal.aborted) {
    try {
      const done = !document.hidden && (await step());
      if (lost) showError(null);
      if (done) return;
      lost = false;
    } catch (error) {
      showError(error);
      if (!(error instanceof Unreachable)) return;
      lost = true;
    }
    await new Promise((resolve) => setTimeout(resolve, 1000));
  }
}
