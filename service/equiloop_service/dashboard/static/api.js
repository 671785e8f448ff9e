// The REST API. The token travels only as a header, so no other site can make a request with it.

import { h, showError } from "./dom.js";
import { inFormWords } from "./format.js";
import { parse } from "./json.js";

const KEY = "equiloop-token";
const RETRIES = 2; // after a fault of the server; one that is away is awaited for good

export const token = () => sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY);

export function signIn(secret, remember = false) {
  (remember ? localStorage : sessionStorage).setItem(KEY, secret);
}

export function signOut(reason) {
  sessionStorage.removeItem(KEY);
  localStorage.removeItem(KEY);
  dispatchEvent(new CustomEvent("signedout", { detail: reason }));
}

export class Unreachable extends Error {
  constructor(message = "The server does not answer.") {
    super(message);
  }
}

async function refusal(status, body) {
  const { detail } = await body
    .text()
    .then(JSON.parse)
    .catch(() => ({}));
  if (status === 401) signOut(new Error("The server does not accept this token."));
  if ([502, 503, 504].includes(status)) return new Unreachable(detail);
  const message = detail ? inFormWords(detail) : `The server answered ${status}.`;
  return Object.assign(new Error(message), { status });
}

/** The answer's body. This is not `fetch`, which cannot tell how far an upload has come. */
function request(method, address, { body, headers = {}, signal, progress } = {}) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const call = new XMLHttpRequest();
    const abort = () => (call.abort(), reject(signal.reason));
    call.open(method, address);
    call.responseType = "blob";
    call.setRequestHeader("Authorization", `Bearer ${token()}`);
    for (const header of Object.entries(headers)) call.setRequestHeader(...header);
    if (progress) call.upload.onprogress = ({ loaded, total }) => progress(loaded / total);
    call.onload = () =>
      call.status < 400 ? resolve(call.response) : refusal(call.status, call.response).then(reject);
    call.onerror = () => reject(new Unreachable());
    call.onloadend = () => signal?.removeEventListener("abort", abort);
    signal?.addEventListener("abort", abort);
    call.send(body);
  });
}

const pause = () => new Promise((resolve) => setTimeout(resolve, 1000));

/** What `attempt()` gives. It is tried again, so that a page outlasts a restart. */
export async function patiently(attempt, signal) {
  let withdraw;
  try {
    for (let faults = 0; ; await pause()) {
      signal?.throwIfAborted();
      try {
        return await attempt();
      } catch (error) {
        if (error instanceof Unreachable) withdraw = showError(error);
        else if (!(error.status >= 500) || faults++ === RETRIES) throw error;
      }
    }
  } finally {
    withdraw?.();
  }
}

const fetched = (address, signal) => patiently(() => request("GET", address, { signal }), signal);

export const getJson = async (address, signal) =>
  parse(await (await fetched(address, signal)).text());

export const get = (path, signal) => getJson(`v1/${path}`, signal);

export const remove = (path) => request("DELETE", `v1/${path}`);

/**
 * `content` is a FormData, or anything else to send as JSON. With the same `key`, a second try
 * makes nothing new. `progress(share)` is told how much has been sent.
 */
export async function post(path, content, { key, ...settings } = {}) {
  const isForm = content instanceof FormData;
  const headers = {
    ...(!isForm && { "Content-Type": "application/json" }),
    ...(key && { "Idempotency-Key": key }),
  };
  const body = isForm ? content : JSON.stringify(content);
  return parse(await (await request("POST", `v1/${path}`, { body, headers, ...settings })).text());
}

/** From pairs of a name and a value. */
export function formData(fields) {
  const body = new FormData();
  for (const [name, value] of fields) body.append(name, value);
  return body;
}

/** An address for `blob`, good until `signal` says that the page was left. */
export function blobAddress(blob, signal) {
  const address = URL.createObjectURL(blob);
  signal.addEventListener("abort", () => URL.revokeObjectURL(address));
  return address;
}

export const save = (blob, name, signal) =>
  h("a", { href: blobAddress(blob, signal), download: name }).click();

export const getFile = (path, signal) => fetched(`v1/${path}`, signal);

/** Call `step` every second until it returns true. Leaving the page throws. */
export async function poll(signal, step) {
  while (document.hidden || !(await step())) {
    await pause();
    signal.throwIfAborted();
  }
}
