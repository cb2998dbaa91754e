// Where the time goes: by step, or summed by node, by operator or by the path in the names.

const others = (step) => (step.members.length > 1 ? ` · ${counted(step.members.length, "node")}` : "");
const trips = (step) => (step.trips > 1 ? ` · ${counted(step.trips, "trip")}` : "");
const capitalized = (word) => word[0].toUpperCase() + word.slice(1);

// Each gives the function that names a node's group, among these nodes.
const GROUPINGS = {
  node: () => (node) => node.name,
  operator: () => (node) => node.operator,
  path: (among) => {
    const paths = among.map((it) => it.name.match(it.name.includes("/") ? /\/*[^/]+\/?/g : /[^.]+\.?/g) ?? [it.name]);
    // The first level at which they part.
    let depth = 0;
    while (paths.every((it) => it.length > depth + 1 && it[depth] === paths[0][depth]) && paths.length) depth++;
    const prefixes = new Map(among.map((it, at) => [it.name, paths[at].slice(0, depth + 1).join("")]));
    return (node) => prefixes.get(node.name) ?? node.name;
  },
};

// The nodes that the search finds, by the names of their groups. `among` has those of all sides that are compared.
function groups(own, by, among) {
  const [nameOf, found] = [GROUPINGS[by](among.filter((it) => it.seconds && matches(it))), new Map()];
  for (const node of own.filter((it) => matches(it) && (it.seconds || by === "node"))) {
    const group = found.get(nameOf(node)) ?? { name: nameOf(node), seconds: 0, spread: 0, count: 0, step: node.step };
    found.set(group.name, { ...group, seconds: group.seconds + node.seconds, spread: group.spread + node.spread, count: group.count + 1 });
  }
  return found;
}

// It narrows the search, and so leads one level down.
const groupLink = (name, by) => link({ q: name, by: by === "path" && /[/.]$/.test(name) ? "path" : "node" }, named(name, 60));

function listTime() {
  const by = GROUPINGS[view.by] ? view.by : "";
  choices("groupings", ["", ...Object.keys(GROUPINGS)].map((it) => [it, `by ${it || "step"}`]), by, (it) => go({ by: it }));
  const found = by ? [...groups(nodes, by, nodes).values()].filter((it) => it.seconds).sort((a, b) => b.seconds - a.seconds) : slowestFirst.filter(matches);
  put("matches", counted(found.length, by || "step") + (view.q ? `, ${percent(sum(found, (it) => it.seconds), total)} of the time` : ""));
  const share = column("Share", "share", (it) => it.seconds, (it) => bar(it.seconds / found[0].seconds, percent(it.seconds, total)));
  const spread = (width) => html("small", {}, `± ${time(width / 2)}`);
  if (by) {
    const name = column(capitalized(by), "", (it) => it.name, (it) => (by === "node" ? link(toStep(steps[it.step]), named(it.name, 60)) : groupLink(it.name, by)));
    const seconds = figures("Time", (it) => it.seconds, (value, it) => [time(value), spread(it.spread)]);
    return table("steps", [name, seconds, share, figures("Nodes", (it) => it.count, whole)], found);
  }
  const columns = [
    column("Step", "dot", (it) => it.name, (it) => [stepLink(it), html("small", {}, it.operation + others(it) + trips(it))]),
    figures("Time", (it) => it.seconds, (value, it) => (it.trips ? [time(value), spread(it.spread[1] - it.spread[0])] : "not run")),
    share,
    figures("Of its limit", (it) => it.limit?.reached ?? 2, (value, it) => (it.limit ? [`${Math.round(100 * value)}%`, html("small", {}, it.limit.resource)] : "–")),
    figures("Rate", (it) => it.operations / (it.seconds || 1), (_, it) => {
      const [amount, unit] = it.operations && it.limit?.resource !== "cache" && it.limit?.resource !== "memory" ? [it.operations, "GFLOP/s"] : [it.bytes, "GB/s"];
      return [rate(amount, it.seconds), html("small", {}, unit)];
    }),
  ];
  table("steps", columns, found, { rowStyle: (it) => (it === view.chosen ? `${it.kind} chosen` : it.kind) });
}

