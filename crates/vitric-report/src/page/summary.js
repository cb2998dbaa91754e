// The top of the page: the comparison, the totals and the findings.

const STEPS_PER_FINDING = 3;

function settingOf({ inputs, threads, limits, level, version }) {
  const shapes = inputs.map((it) => (it.shape ? `${it.name} [${it.shape.join("×")}]` : it.name));
  const shown = shapes.length > 4 ? [...shapes.slice(0, 3), `${shapes.length - 3} more inputs`] : shapes;
  const vectors = limits ? [`${32 * limits.lanes}-bit vectors`] : [];
  return [...shown, counted(threads, "thread"), ...vectors, `-${level}`, `vitric ${version}`].join("  ·  ");
}

function summarize() {
  document.title = `${sides.map((it) => it.title).join(" against ")} · vitric explain`;
  put("title", sides.length > 1 ? `${"AB"[view.side]}: ` : "", sides[view.side].title);
  put("setting", settingOf(data));
  const operations = sum(steps, (it) => it.operations);
  const atLimits = sum(steps, (it) => it.seconds * (it.limit?.reached ?? 0));
  const tile = (title, figure, ...note) => html("div", {}, html("h3", {}, title), html("b", {}, figure), html("small", {}, ...note));
  put(
    "tiles",
    tile("Time in steps", time(data.seconds), `half of ${data.runs} runs: ${range(data.spread)}`),
    tile("Arithmetic", `${rate(operations, total)} GFLOP/s`, limits ? `the steps reach ${percent(atLimits, total)} of their limits` : ""),
    tile("Program", counted(steps.length, "step"), `from ${counted(nodes.length, "node")}, in ${counted(sum(data.kernels, (it) => Boolean(it?.ir)), "kernel")}`),
    tile("Live memory, at most", size(peakStep?.live ?? 0), peakStep ? ["in ", stepLink(peakStep, 40)] : ""),
  );
  put("legend", Object.entries(KINDS).flatMap(([kind, title]) => {
    const own = steps.filter((it) => it.kind === kind);
    return own.length ? html("span", { class: `dot ${kind}` }, `${title} ${percent(sum(own, (it) => it.seconds), total)}`) : [];
  }));
  put("findings", data.findings.length ? data.findings.map(finding) : html("li", { class: "note" }, "Nothing stands out."));
}

function finding({ kind, seconds, summary, advice, steps: numbers }) {
  const stake = seconds ? [html("b", {}, time(seconds)), html("small", {}, kind === "recompilation" ? " once" : ` ${percent(seconds, total)}`)] : "–";
  const links = numbers.slice(0, STEPS_PER_FINDING).flatMap((number, at) => [at ? ", " : " At ", stepLink(steps[number], 36)]);
  const more = numbers.length > STEPS_PER_FINDING ? ` and ${numbers.length - STEPS_PER_FINDING} more` : "";
  const text = html("div", {}, `${summary}.`, links, more, links.length ? "." : "", html("div", { class: "note" }, advice));
  return html("li", {}, html("span", {}, stake), text);
}

function compare() {
  $("comparison").hidden = sides.length < 2;
  if (sides.length < 2) return;
  const [a, b] = sides.map((it) => it.data);
  const [faster, slower] = b.seconds < a.seconds ? "BA" : "AB";
  const factor = (Math.max(a.seconds, b.seconds) / Math.min(a.seconds, b.seconds)).toFixed(2);
  const isClear = a.spread[1] < b.spread[0] || b.spread[1] < a.spread[0];
  put("verdict", isClear ? `${faster} is ${factor} times as fast as ${slower}` : "The difference is within the spread between runs");
  const card = ({ title, data: it }, side) => [
    side,
    html("b", {}, `${"AB"[side]}: ${time(it.seconds)}`),
    ` ${title}`,
    html("small", {}, `${range(it.spread)} · ${counted(it.steps.length, "step")} · workspace ${size(it.workspace)} · weights ${size(sum(it.weights, (w) => w.bytes))}`),
  ];
  choices("sides", sides.map(card), view.side, (side) => go({ side: side || "", step: null }));

  const by = GROUPINGS[view.by] ? view.by : "node";
  choices("matching", Object.keys(GROUPINGS).map((it) => [it, `by ${it}`]), by, (it) => go({ by: it }));
  const [before, after] = [a, b].map((it) => groups(it.nodes, by, [...a.nodes, ...b.nodes]));
  const rows = [...new Set([...before.keys(), ...after.keys()])].map((name) => {
    const pair = [before.get(name), after.get(name)];
    const change = (pair[1]?.seconds ?? 0) - (pair[0]?.seconds ?? 0);
    return { name, pair, change, isClear: Math.abs(change) > sum(pair, (it) => it?.spread ?? 0) / 2 };
  });
  const side = (at) => figures("AB"[at], (it) => it.pair[at]?.seconds ?? 0, (seconds, { pair }) => {
    if (!pair[at]) return "absent";
    return by === "node" && seconds ? link({ side: at || "", step: pair[at].step + 1, at: "step" }, time(seconds)) : seconds ? time(seconds) : "no step";
  });
  const signed = (change, { isClear }) =>
    html("span", { class: !isClear ? "note" : change < 0 ? "better" : "worse" }, `${change < 0 ? "−" : "+"}${time(Math.abs(change))}`);
  const remark = (it) => (!it.isClear ? "within the spread" : it.pair.every((own) => own?.seconds) ? `× ${(it.pair[1].seconds / it.pair[0].seconds).toFixed(2)}` : "");
  const columns = [
    column(capitalized(by), "", (it) => it.name, (it) => (by === "node" ? named(it.name, 110) : groupLink(it.name, by))),
    side(0),
    side(1),
    figures("Change", (it) => it.change, signed),
    column("B over A", "share", (it) => (it.pair[1]?.seconds ?? 0) / (it.pair[0]?.seconds || 1e-12), remark),
  ];
  table("changes", columns, rows.filter((it) => it.pair.some((own) => own?.seconds)).toSorted((x, y) => Math.abs(y.change) - Math.abs(x.change)));
}

