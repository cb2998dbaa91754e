// The data, and how its figures read.

const $ = (id) => document.getElementById(id);
const sides = JSON.parse($("data").textContent);

const KINDS = {
  product: "Products and convolutions",
  blocks: "Chains in blocks",
  map: "Maps and reductions",
  move: "Copies and layouts",
  other: "Others",
};
const KIND_OF_LABEL = { Conv: "product", Product: "product", Blocks: "blocks", Map: "map", Rows: "map" };

// Strings among the children become text nodes, so nothing is ever parsed as markup.
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat()) element.append(child);
  return element;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) => fill(document.createElementNS($("timeline").namespaceURI, tag), attributes, children);

function put(id, ...children) {
  $(id).replaceChildren();
  return fill($(id), {}, children);
}

const sum = (items, figure) => items.reduce((total, item) => total + figure(item), 0);
const most = (items, figure) => items.reduce((best, item) => Math.max(best, figure(item)), 0);
const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 }).format;
const short = (number) => (number >= 99.95 || number === 0 ? whole(number) : number >= 0.01 ? number.toPrecision(3) : "<0.01");
const counted = (number, thing) => `${whole(number)} ${thing}${Math.round(number) === 1 ? "" : "s"}`;
const percent = (part, all) => `${(all ? (100 * part) / all : 0).toFixed(1)}%`;
const rate = (amount, seconds) => (amount && seconds ? short(amount / seconds / 1e9) : "–");

function scaled(number, base, units) {
  const power = Math.min(units.length - 1, Math.floor(Math.log(Math.max(number, 1)) / Math.log(base)));
  return `${power ? short(number / base ** power) : whole(number)} ${units[power]}`;
}
const time = (seconds) => scaled(seconds * 1e9, 1000, ["ns", "µs", "ms", "s"]);
const size = (bytes) => scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB"]);

const range = ([low, high]) => `${time(low)} to ${time(high)}`;
const ofLimit = ({ limit }) => (limit ? `${Math.round(100 * limit.reached)}% of the ${limit.resource} limit` : "no limit is known");
const searchKey = (...texts) => texts.join("\n").toLowerCase();

function prepare({ steps, nodes, buffers, weights }) {
  nodes.forEach((node, number) => Object.assign(node, { number, steps: [], key: searchKey(node.name, node.operator) }));
  steps.forEach((step, number) => {
    const members = step.shares.map((it) => nodes[it.node]);
    const [operation, kind] = [step.operation.replace("vitric.", ""), step.isMove ? "move" : (KIND_OF_LABEL[step.label] ?? "other")];
    Object.assign(step, { number, members, operation, kind, name: step.name ?? operation, live: 0, marks: [] });
    step.key = searchKey(step.name, operation, ...members.map((it) => it.key));
    for (const node of members) node.steps.push(step);
  });
  for (const { bytes, live } of buffers) {
    for (let at = live[0]; at <= live[1]; at++) steps[at].live += bytes;
  }
  for (const it of [...buffers, ...weights]) it.key = searchKey(it.name, steps[it.step]?.key ?? "");
}
for (const { data } of sides) prepare(data);

// Of the side that is shown.
let data, steps, nodes, limits, total, slowestFirst, peakStep;
function showData(side) {
  ({ data } = sides[side]);
  ({ steps, nodes, limits } = data);
  total = sum(steps, (it) => it.seconds);
  slowestFirst = steps.toSorted((a, b) => b.seconds - a.seconds);
  peakStep = steps.filter((it) => it.trips).reduce((best, it) => (it.live > (best?.live ?? 0) ? it : best), null);
}

// What the address holds, and the step that it comes to.
const view = { side: 0, q: "", step: null, by: "", at: "", chosen: null };
const matches = (item) => item.key.includes(view.q.trim().toLowerCase());

function address(changes) {
  const { side, q, step, by } = view;
  const entries = Object.entries({ side: side || "", q, step, by, ...changes }).filter(([, it]) => it !== "" && it !== null);
  return `#${new URLSearchParams(entries)}`;
}

// Its address follows the view, so it is worked out again whenever the reader comes near.
function link(changes, ...children) {
  return Object.assign(html("a", { href: address(changes) }, ...children), { changes });
}
const toStep = (step) => ({ step: step.number + 1, at: "step" });
const stepLink = (step, room) => link(toStep(step), named(step.name, room));

function choices(id, options, current, choose) {
  const button = ([value, ...title]) => Object.assign(html("button", { "aria-pressed": value === current }, ...title), { onclick: () => choose(value) });
  const focused = Array.from($(id).children).indexOf(document.activeElement);
  put(id, options.map(button)).children[focused]?.focus({ preventScroll: true });
}

