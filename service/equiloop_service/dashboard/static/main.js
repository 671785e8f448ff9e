// Signs in, and shows the page that the address names.

import { get, signIn, signOut, token } from "./api.js";
import { button, fill, h, heading, showError } from "./dom.js";
import { forgetDrafts } from "./forms/draft.js";
import { forgetOldFiles } from "./forms/shelf.js";
import { comparePage } from "./pages/compare.js";
import { datasetPage, datasetsPage } from "./pages/datasets.js";
import { jobPage } from "./pages/job.js";
import { jobsPage } from "./pages/jobs.js";
import { mendPage } from "./pages/mend.js";
import { signInPage } from "./pages/sign-in.js";
import { submitPage } from "./pages/submit.js";
import { uploadPage } from "./pages/upload.js";

// A page is `async (page, ...ids)`, where `page` has `show(...content)`, `signal`, `me`, `query`,
// `remember(values)` to put its view into the address, and `reopen()`.
const ROUTES = [
  [/^(?:\/|\/jobs)?$/, jobsPage],
  [/^\/jobs\/new$/, submitPage],
  [/^\/jobs\/([\w-]+)$/, jobPage],
  [/^\/jobs\/([\w-]+)\/against\/([\w-]+)$/, comparePage],
  [/^\/datasets$/, datasetsPage],
  [/^\/datasets\/new$/, uploadPage],
  [/^\/datasets\/([\w-]+)$/, datasetPage],
  [/^\/datasets\/([\w-]+)\/mend$/, mendPage],
];

const main = document.querySelector("main");
const nav = document.querySelector("nav");
let visit = new AbortController();

async function route() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  const linked = location.hash.match(/^#token=([!-~]+)$/);
  if (linked) {
    signIn(decodeURIComponent(linked[1]));
    history.replaceState(null, "", "#/jobs");
  }
  const [path, ...rest] = location.hash.slice(1).split("?");
  const query = new URLSearchParams(rest.join("?"));

  /** A value of null is left out. */
  function remember(values) {
    if (signal.aborted) return;
    for (const [name, value] of Object.entries(values)) {
      value == null ? query.delete(name) : query.set(name, value);
    }
    history.replaceState(null, "", `#${path}${query.size ? "?" : ""}${query}`);
  }

  function show(...content) {
    signal.throwIfAborted();
    fill(main, content);
    document.title = `${main.querySelector("h1").textContent} · Equiloop`;
    (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
    scrollTo(0, 0);
  }

  showError(null);
  nav.hidden = !token();
  if (!token()) return signInPage({ show }, route);
  for (const link of nav.querySelectorAll("a")) {
    link.ariaCurrent = location.hash.startsWith(link.hash) ? "page" : null;
  }
  fill(main, h("p.quiet", "Loading…"));
  try {
    const me = await get("me", signal);
    fill(document.getElementById("user"), me.name, me.read_only && " (read only)");
    const [pattern, page] = ROUTES.find(([pattern]) => pattern.test(path)) ?? [];
    if (!page) return show(heading("No such page"));
    await page(
      { show, signal, me, query, remember, reopen: route },
      ...path.match(pattern).slice(1),
    );
  } catch (error) {
    if (signal.aborted) return;
    if (!main.querySelector("h1")) show(heading("This page cannot be shown"));
    main.append(button("Try again", route));
    showError(error);
  }
}

addEventListener("hashchange", route);
addEventListener("signedout", ({ detail }) => route().then(() => showError(detail)));
// A file dropped beside the drop zone would replace the page, and a half-filled form with it.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());
document.getElementById("sign-out").onclick = () => (forgetDrafts(), signOut(null));
forgetOldFiles();
route();
