// Keeps a page up to date, and sends its forms without losing what was typed. Every page also works without it.
"use strict";

const REFRESH_MILLIS = 1000;
const root = document.documentElement;
const parse = (html) => new DOMParser().parseFromString(html, "text/html");

// This runs before the first paint, so that the wrong theme never flashes.
root.dataset.theme = localStorage.getItem("theme") ?? "system";

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const other = system === "dark" ? "light" : "dark";
  root.dataset.theme = root.dataset.theme === other ? "system" : other;
  localStorage.setItem("theme", root.dataset.theme);
}

function showLocalTimes(scope) {
  for (const time of scope.querySelectorAll("time")) {
    const local = new Date(time.dateTime).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });
    if (time.hasAttribute("title")) time.title = local;
    else time.textContent = local;
  }
}

// Makes `old` look like `fresh` with the fewest changes, which keeps focus, selection and scrolling.
function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.matches("form")) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const wanted = [...fresh.childNodes];
  const ids = new Set(wanted.map((node) => node.id));
  for (const child of [...old.children]) {
    if (child.id && !ids.has(child.id)) child.remove();
  }
  wanted.forEach((node, index) => {
    const present = old.childNodes[index];
    if (present?.nodeName === node.nodeName && present.id === node.id) morph(present, node);
    else old.insertBefore(node, present ?? null);
  });
  while (old.childNodes.length > wanted.length) old.lastChild.remove();
}

// Output follows its end, unless the reader has scrolled up.
function followingOutput(update) {
  const all = () => [...document.querySelectorAll("[data-follow]")];
  const left = all().filter((box) => box.scrollHeight - box.scrollTop - box.clientHeight > 24);
  update();
  for (const box of all()) {
    if (!left.includes(box)) box.scrollTop = box.scrollHeight;
  }
}

async function refresh() {
  const main = document.querySelector("main");
  const response = await fetch(main.dataset.live, { signal: AbortSignal.timeout(15000) });
  if (response.redirected) return location.reload();
  if (response.status >= 500) throw new Error(response.statusText);
  const page = parse(await response.text());
  showLocalTimes(page);
  document.title = page.title;
  followingOutput(() => morph(main, page.querySelector("main")));
}

async function stayLive() {
  while (document.querySelector("main").dataset.live) {
    await new Promise((resolve) => setTimeout(resolve, REFRESH_MILLIS));
    if (document.hidden) continue;
    const offline = document.getElementById("offline");
    offline.hidden = await refresh().then(() => true, () => false);
  }
}

// Gives the words of the refusal, if there is one.
async function send(form) {
  const fields = new FormData(form);
  const body = form.getAttribute("enctype") ? fields : new URLSearchParams(fields);
  const response = await fetch(form.getAttribute("action"), { method: "POST", body });
  if (response.redirected) return location.assign(response.url);
  const refusal = parse(await response.text()).getElementById("refusal");
  return refusal?.textContent ?? `The server answered with status ${response.status}.`;
}

// A field's name hides the form's property of that name, so forms are read through their attributes.
document.addEventListener("submit", async (event) => {
  if (event.target.getAttribute("method") !== "post") return;
  event.preventDefault();
  const button = event.submitter;
  if (button.ariaBusy) return;
  button.ariaBusy = "true";
  const refusal = await send(event.target).catch(() => "The server could not be reached, or cut the request short.");
  if (!refusal) return;
  button.ariaBusy = null;
  button.closest("[popover]")?.hidePopover();
  const alert = document.getElementById("alert");
  alert.textContent = refusal;
  alert.scrollIntoView({ block: "nearest" });
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input, textarea, select")) return;
  event.preventDefault();
  document.getElementById("find")?.focus();
});

// A page that comes back from the browser's history still has its busy button.
addEventListener("pageshow", () => document.querySelector("[aria-busy]")?.removeAttribute("aria-busy"));

document.addEventListener("DOMContentLoaded", () => {
  document.getElementById("theme")?.addEventListener("click", switchTheme);
  showLocalTimes(document);
  for (const box of document.querySelectorAll("[data-follow]")) box.scrollTop = box.scrollHeight;
  const step = document.querySelector(".graph [aria-current]");
  step?.closest(".scroll").scrollBy(step.getBoundingClientRect().x - innerWidth / 4, 0);
  stayLive();
});
