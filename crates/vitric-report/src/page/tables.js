
// The summary, the tables and the chosen step, and what a reader can do with them.

const NO_CODE = "The driver copies the bytes.";

// Rows are made a page at a time, which keeps large models quick.
const PAGE = 50;
const LONGEST_COLOURED = 200_000;

function table(id, columns, items, row) {
  const [body, more] = [html("tbody", {}), html("button", {})];
  const extend = () => {
    body.append(...items.slice(body.children.length, body.children.length + PAGE).map(row));
    more.textContent = `Show more (${whole(items.length - body.children.length)} left)`;
    if (body.children.length === items.length) more.remove();
  };
  const head = html("thead", {}, html("tr", {}, columns.map(([title, style = ""]) => html("th", { class: style }, title))));
  put(id, html("table", {}, head, body), items.length ? more : html("p", { class: "note" }, "Nothing to show.")).scrollTop = 0;
  more.onclick = extend;
  extend();
}

const leadsTo = (step) => (step ? { "data-step": step.number, tabindex: 0 } : {});
const others = (step) => (step.members.length > 1 ? ` · ${counted(step.members.length, "node")}` : "");
const trips = (step) => (step.trips > 1 ? ` · ${counted(step.trips, "trip")}` : "");

function listSteps() {
  const found = slowestFirst.filter(matches);
  const share = view.query ? `, ${percent(sum(found, (it) => it.seconds), total)} of the time` : "";
  put("matches", counted(found.length, "step") + share);
  const figure = (text) => html("td", { class: "number" }, text);
  const columns = [["Node"], ["Time", "number"], ["Share", "share"], ["GFLOP/s", "number"], ["GB/s", "number"]];
  table("steps", columns, found, (step) =>
    html(
      "tr",
      { ...leadsTo(step), class: step === view.chosen ? `${step.kind} chosen` : step.kind },
      html("td", { class: "dot", title: step.name }, step.name, html("small", {}, `${step.operation}${others(step)} · ${data.kernels[step.kernel].name}${trips(step)}`)),
      figure(step.trips ? time(step.seconds) : "not run"),
      html("td", {}, bar(step.seconds / slowestFirst[0].seconds, percent(step.seconds, total))),
      figure(rate(step.operations, step.seconds)),
      figure(rate(step.bytes, step.seconds)),
    ),
  );
}

function fateOf(node) {
  if (node.fate !== "runs") return node.fate;
  if (!node.steps.length) return "control";
  return node.steps.some((it) => it.members.length > 1) ? "fused" : "alone";
}

function story(node) {
  const kernels = [...new Set(node.steps.map((it) => data.kernels[it.kernel].name))].join(", ");
  return {
    fused: `fused into ${kernels}`,
    alone: `runs alone in ${kernels}`,
    control: "control flow, with no kernel of its own",
    folded: `folded by ${node.pass}`,
    removed: `removed by ${node.pass}${node.pass === "import" ? " (constant, about sizes, without effect, or unused)" : ""}`,
  }[fateOf(node)];
}

function listNodes() {
  const found = nodes.filter(matches);
  put("kinds", ["fused", "alone", "control", "folded", "removed"].flatMap((fate) => {
    const count = sum(found, (it) => fateOf(it) === fate);
    const button = html("button", { "aria-pressed": view.fate === fate }, `${whole(count)} ${fate}`);
    button.onclick = () => {
      view.fate = view.fate === fate ? null : fate;
      listNodes();
    };
    return count || view.fate === fate ? button : [];
  }));
  table("nodes", [["Node"], ["Operator", "share"], ["Fate"]], found.filter((it) => !view.fate || fateOf(it) === view.fate), (node) => {
    const step = node.steps.toSorted((a, b) => b.seconds - a.seconds)[0];
    const fate = html("td", { class: step ? `dot ${step.kind}` : "note" }, story(node));
    return html("tr", leadsTo(step), html("td", {}, node.name), html("td", {}, node.operator), fate);
  });
}

// The pattern's groups are keywords, arithmetic and addresses.
function listing(title, text, pattern) {
  const [parts, tags] = [text.length > LONGEST_COLOURED ? [text] : text.split(pattern), [null, "b", "em", "i"]];
  const coloured = parts.flatMap((part, number) => (!part ? [] : number % 4 ? html(tags[number % 4], {}, part) : part));
  return html("div", {}, html("h3", {}, title), html("pre", { tabindex: 0 }, coloured));
}

function showStep(step) {
  const kernel = data.kernels[step.kernel];
  const sharers = sum(steps, (it) => it.kernel === step.kernel);
  const fact = (title, text) => html("span", {}, html("small", {}, `${title} `), text);
  const verdict = ({ taken, reason }) => `${taken ? "yes" : "no"}: ${reason}`;
  put(
    "step",
    html("h2", {}, html("div", { class: `dot ${step.kind}` }, step.operation), html("small", {}, `kernel ${kernel.name}${sharers > 1 ? `, shared by ${sharers} steps` : ""}`)),
    html("div", { class: "chips" }, step.members.map((it) => html("span", {}, html("small", {}, `${it.operator} `), it.name))),
    html(
      "div",
      { class: "facts" },
      fact("Time", step.trips ? time(step.seconds) + trips(step) : "not run"),
      fact("Work", `${scaled(step.operations, 1000, ["FLOP", "kFLOP", "MFLOP", "GFLOP"])} on ${size(step.bytes)}`),
      fact("Vectorised", verdict(step.vectors)),
      fact("Threaded", verdict(step.threads)),
      step.device ? fact("On the GPU", verdict(step.device)) : [],
    ),
    html(
      "div",
      { class: "listings" },
      listing("What it computes", kernel.formula, /\b(for|over|if|else)\b|\b(product|[A-Z]\w+)\b|(\$\d+)/),
      listing("Kernel IR", kernel.ir ?? NO_CODE, /\b(function|for|while|if|else|yield|check|barrier)\b|\b(mul_add|dot_pairs|multiply_matrices|load|store)\b|(: \w+)/),
      step.device?.taken
        ? listing("SPIR-V", kernel.assembly, /\b(Op(?:Branch\w*|\w+Merge|ControlBarrier))\b|\b(Fma|OpCooperativeMatrix\w+|OpLoad|OpStore)\b|^(%\d+)/m)
        : listing("Assembly", kernel.assembly ?? (kernel.ir ? "This program is interpreted." : NO_CODE), /(?<=\s)(j[a-z]+|call|ret)\b|(?<=\s)(v[a-z]\w+)|^( +[0-9a-f]+)(?= )/m),
    ),
  );
  // A kernel's first screenful is only its set-up.
  for (const code of $("step").querySelectorAll("pre")) {
    const heart = Array.from(code.querySelectorAll("em")).find((it) => /mul_add|dot_pairs|matrices|madd|dpwssd|Fma|MulAdd/.test(it.textContent));
    if (heart) code.scrollTop = heart.offsetTop - code.offsetTop - code.clientHeight / 3;
  }
}

function summarize() {
  document.title = `${modelName} · vitric explain`;
  put("title", modelName);
  const inputs = data.inputs.map((it) => (it.shape ? `${it.name} [${it.shape.join("×")}]` : it.name));
  const shown = inputs.length > 4 ? [...inputs.slice(0, 3), `${inputs.length - 3} more inputs`] : inputs;
  const vectors = limits ? [`${32 * limits.lanes}-bit vectors`] : [];
  put("setting", [...shown, counted(data.threads, "thread"), ...vectors, `-${data.level}`, `vitric ${data.version}`].join("  ·  "));
  const operations = sum(steps, (it) => it.operations);
  const tile = (title, figure, note) => html("div", {}, html("h3", {}, title), html("b", {}, figure), html("small", {}, note));
  put(
    "tiles",
    tile("Time in steps", time(total), `the middle half of ${data.runs} runs`),
    tile("Arithmetic", `${rate(operations, total)} GFLOP/s`, limits ? `${percent(operations, total * limits.operations)} of the measured peak` : ""),
    tile("Program", counted(steps.length, "step"), `from ${counted(nodes.length, "node")}, in ${counted(sum(data.kernels, (it) => Boolean(it?.ir)), "kernel")}`),
    tile("Live memory, at most", size(most(steps, (it) => it.live)), `workspace ${size(data.memory.workspace)}, weights ${size(data.memory.weights)}`),
  );
  put("legend", Object.entries(KINDS).flatMap(([kind, title]) => {
    const own = steps.filter((it) => it.kind === kind);
    return own.length ? html("span", { class: `dot ${kind}` }, `${title} ${percent(sum(own, (it) => it.seconds), total)}`) : [];
  }));
}

function search() {
  view.query = $("search").value.trim().toLowerCase();
  listSteps();
  listNodes();
  shadeMarks();
}

const stepAt = (event) => steps[event.target.closest?.("[data-step]")?.dataset.step];

function choose(event) {
  if (!stepAt(event)) return;
  view.chosen = stepAt(event);
  for (const row of $("steps").querySelectorAll("[data-step]")) row.classList.toggle("chosen", steps[row.dataset.step] === view.chosen);
  shadeMarks();
  showStep(view.chosen);
  $("step").scrollIntoView({ behavior: "smooth", block: "nearest" });
}

function hint(event) {
  const step = event.target.matches?.(".mark") && stepAt(event);
  $("tip").hidden = !step;
  if (!step) return;
  const figures = `${time(step.seconds)} · ${rate(step.operations, step.seconds)} GFLOP/s · ${rate(step.bytes, step.seconds)} GB/s · ${size(step.live)} live`;
  const tip = put("tip", html("b", {}, step.name), html("div", { class: "note" }, step.operation + others(step)), figures);
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - 400))}px`;
  tip.style.top = `${event.clientY + 16}px`;
}

addEventListener("click", choose);
addEventListener("keydown", (event) => event.key === "Enter" && choose(event));
addEventListener("pointermove", hint);
addEventListener("resize", drawCharts);
$("search").oninput = search;

summarize();
drawPipeline();
listLayouts();
search();
if (view.chosen) showStep(view.chosen);
else $("step").hidden = true;
drawCharts();
