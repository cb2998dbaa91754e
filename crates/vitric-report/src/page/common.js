
// The data, and how its figures read.

const $ = (id) => document.getElementById(id);
const { title: modelName, data } = JSON.parse($("data").textContent);
const { steps, nodes, limits } = data;

const KINDS = {
  product: "Products and convolutions",
  blocks: "Chains in blocks",
  map: "Maps and reductions",
  move: "Copies and layouts",
  other: "Others",
};
const KIND_OF_LABEL = {
  Conv: "product", Product: "product", Blocks: "blocks", Map: "map", Rows: "map", Copy: "move", Relayout: "move", Pack: "move",
  Upload: "move", Download: "move",
};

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

for (const node of nodes) Object.assign(node, { steps: [], key: `${node.name}\n${node.operator}`.toLowerCase() });
steps.forEach((step, number) => {
  const members = step.nodes.map((it) => nodes[it]);
  const operation = step.operation.replace("vitric.", "");
  // A product's step goes by the node that does the multiplying, not by the reshapes around it.
  const main = members.find((it) => /Conv|MatMul|Gemm|Attention/.test(it.operator) && step.label !== "Map") ?? members[0];
  const name = main?.name ?? "(no node)";
  Object.assign(step, { number, members, operation, name, kind: KIND_OF_LABEL[step.label] ?? "other", marks: [] });
  step.key = [operation.toLowerCase(), ...members.map((it) => it.key)].join("\n");
  for (const node of members) node.steps.push(step);
});
const total = sum(steps, (it) => it.seconds);
const slowestFirst = steps.toSorted((a, b) => b.seconds - a.seconds);

const view = { query: "", chosen: slowestFirst[0], fate: null };
const matches = (item) => item.key.includes(view.query);
