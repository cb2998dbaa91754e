// The address holds the view, so that Back works and a link can be sent. Focus follows the eye.

const SECTIONS = { comparison: "Comparison", why: "Findings", time: "Time", step: "Step", memory: "Memory", fates: "Nodes", pipeline: "Pipeline" };

// By address: the link that led away from it.
const departures = new Map();
let [shownAddress, isTyping] = [null, false];

// In a notebook's frame, a bare fragment would count from the notebook's own address.
const absolute = (fragment) => location.href.split("#")[0] + fragment;

function go(changes, { replaces = false } = {}) {
  const fragment = address(changes);
  if (replaces) location.replace(absolute(fragment));
  else location.assign(absolute(fragment));
  render(fragment);
}

function render(fragment) {
  const given = new URLSearchParams(fragment.slice(1));
  const [before, isFirst] = [{ ...view }, shownAddress === null];
  const side = Math.min(Number(given.get("side") === "1"), sides.length - 1);
  Object.assign(view, { side, q: given.get("q") ?? "", step: given.get("step"), by: given.get("by") ?? "", at: given.get("at") ?? "" });
  shownAddress = `#${given}`;
  const changed = (...fields) => isFirst || ["side", ...fields].some((it) => view[it] !== before[it]);
  if (changed()) showSide();
  view.chosen = steps[view.step - 1] ?? slowestFirst[0];
  if ($("search").value !== view.q) $("search").value = view.q;
  if (changed("q", "by")) redraw(compare, listTime);
  if (changed("q")) redraw(listMemory, listNodes);
  if (changed("step") && view.chosen) showStep(view.chosen);
  for (const row of $("steps").querySelectorAll("tbody tr")) row.classList.toggle("chosen", row.item === view.chosen);
  shadeMarks();
  if (Object.hasOwn(SECTIONS, view.at)) reveal($(view.at));
}

function showSide() {
  showData(view.side);
  $("step").hidden = !steps.length;
  summarize();
  describeMemory();
  drawPipeline();
  drawCharts();
}

// Focus that was in a table stays in it.
function redraw(...drawers) {
  const holder = document.activeElement?.closest(".scroll");
  for (const draw of drawers) draw();
  if (holder && !holder.contains(document.activeElement)) holder.querySelector("tbody a, th button")?.focus({ preventScroll: true });
}

function reveal(section) {
  $("answers").hidden = true;
  section.focus({ preventScroll: true });
  section.scrollIntoView({ block: "start" });
}

function follow(event) {
  const anchor = event.target.closest("a") ?? (event.target.closest("button") ? null : event.target.closest("tbody tr")?.querySelector("a"));
  const step = steps[event.target.dataset?.step];
  if (!(anchor?.changes || step) || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  departures.set(shownAddress, anchor?.closest("#answers") ? $("search") : anchor);
  isTyping = false;
  go(anchor?.changes ?? toStep(step));
}

// Through Back, Forward or an address that was typed.
function arrive() {
  if (`#${new URLSearchParams(location.hash.slice(1))}` === shownAddress) return;
  isTyping = false;
  render(location.hash);
  const departure = departures.get(shownAddress);
  if (departure?.isConnected) departure.focus();
}

// One search is one step in the history, however many keys it takes.
function search() {
  go({ q: $("search").value }, { replaces: isTyping });
  isTyping = true;
  showAnswers();
}

function showAnswers() {
  $("answers").hidden = !view.q.trim();
  if (view.q.trim()) answer();
}

function press(event) {
  const { key, target } = event;
  const direction = { ArrowDown: 1, ArrowUp: -1 }[key];
  if (key === "/" && target !== $("search")) {
    $("search").select();
  } else if (key === "Escape" && target.closest("#finder") && !$("answers").hidden) {
    $("search").focus();
    $("answers").hidden = true;
  } else if (key === "Enter" && target === $("search") && view.q.trim()) {
    $("answers").querySelector("a")?.click();
  } else if (direction && target.closest("#finder")) {
    if ($("answers").hidden) showAnswers();
    const stops = [$("search"), ...$("answers").querySelectorAll("a")];
    stops[stops.indexOf(target) + direction]?.focus();
  } else if (direction && target.matches("tbody a")) {
    const stops = Array.from(target.closest("tbody").rows, (row) => row.querySelector("a")).filter(Boolean);
    stops[stops.indexOf(target.closest("tr").querySelector("a")) + direction]?.focus();
  } else {
    return;
  }
  event.preventDefault();
}

function refreshLink({ target }) {
  const anchor = target.closest?.("a");
  if (anchor?.changes) anchor.setAttribute("href", address(anchor.changes));
}

addEventListener("click", follow);
addEventListener("keydown", press);
addEventListener("hashchange", arrive);
addEventListener("pointermove", hint);
addEventListener("pointerover", refreshLink);
addEventListener("focusin", refreshLink);
addEventListener("scroll", () => ($("tip").hidden = true));
addEventListener("resize", drawCharts);
$("search").oninput = search;
$("search").onfocus = showAnswers;
$("answers").onmousedown = (event) => event.preventDefault();
$("finder").addEventListener("focusout", ({ relatedTarget }) => ($("answers").hidden ||= !$("finder").contains(relatedTarget)));

put("sections", Object.entries(SECTIONS).filter(([at]) => at !== "comparison" || sides.length > 1).map(([at, title]) => link({ at }, title)));
render(location.hash);
