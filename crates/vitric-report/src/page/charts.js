
// The timeline, the roofline and the pipeline.

function mark(tag, step, attributes) {
  const element = svg(tag, { ...attributes, class: `mark ${step.kind}`, "data-step": step.number });
  step.marks.push(element);
  return element;
}
const label = (x, y, anchor, text, more = {}) => svg("text", { x, y, "text-anchor": anchor, ...more }, text);
const rule = (x1, y1, x2, y2) => svg("line", { x1, y1, x2, y2, class: "grid" });

function markPeak(x, top, bottom, right) {
  const isLate = x > right - 60;
  return [svg("line", { x1: x, x2: x, y1: top, y2: bottom, class: "peak" }), label(x + (isLate ? -4 : 4), top + 7, isLate ? "end" : "start", "peak")];
}

// Multiples of 1, 2 or 5 times a power of ten, from 0 to `end`.
function ticks(end, atMost) {
  const power = 10 ** Math.floor(Math.log10(end / atMost));
  const gap = [1, 2, 5, 10].map((it) => it * power).find((it) => end / it <= atMost);
  return end > 0 ? Array.from({ length: Math.floor(end / gap) + 1 }, (_, number) => number * gap) : [];
}

function drawTimeline() {
  const [left, right, top, bottom] = [62, $("timeline").clientWidth, 46, 112];
  const peak = peakStep?.live ?? 0;
  const x = (seconds) => left + ((right - left) * seconds) / (total || 1);
  const y = (bytes) => bottom - ((bottom - top) * bytes) / (peak || 1);
  let [now, outline, peakMark] = [0, `M${left} ${bottom}`, []];
  const bars = steps.filter((it) => it.trips).map((step) => {
    const [start, end] = [x(now), x((now += step.seconds))];
    outline += `V${y(step.live)}H${end}`;
    if (step === peakStep) peakMark = markPeak((start + end) / 2, top - 10, bottom, right);
    return mark("rect", step, { x: start, y: 0, width: Math.max(end - start - 1, (end - start) / 2), height: 32, rx: 2 });
  });
  const axis = ticks(total, (right - left) / 120).flatMap((at) => [
    rule(x(at), top, x(at), bottom + 4),
    label(x(at), bottom + 17, "middle", at ? time(at).replace(/\.0+ /, " ") : "0"),
  ]);
  const names = [label(left - 8, 20, "end", "steps"), label(left - 8, top + 4, "end", size(peak)), label(left - 8, bottom, "end", "0 B")];
  put("timeline", axis, names, rule(left, top, right, top), svg("path", { d: `${outline}V${bottom}Z`, class: "area" }), bars, peakMark);
}

function drawRoofline() {
  const [left, right, top, bottom] = [46, $("roofline").clientWidth - 6, 10, 334];
  const shown = slowestFirst.filter((it) => it.trips && it.seconds);
  // A step with no arithmetic stands on the left edge, as far under the sloping roofs as its bytes a second are.
  const intensity = (it) => (it.operations && it.bytes ? it.operations / it.bytes : 10 ** across[0]);
  const speed = (it) => (intensity(it) * it.bytes) / it.seconds / 1e9;
  const peak = limits ? limits.operations / 1e9 : 1;
  // Steps too brief to matter are kept on the edge rather than allowed to stretch the axes.
  const weighty = shown.filter((it) => it.operations && it.bytes && it.seconds >= total / Math.max(500, 2 * shown.length));
  const span = (figure, low, high) => [
    Math.floor(Math.log10(Math.min(low, 1 / most(weighty, (it) => 1 / figure(it))))),
    Math.log10(Math.max(high, most(weighty, figure)) * 1.8),
  ];
  const across = span(intensity, 0.5, 30);
  const up = span(speed, Math.min(peak / 50, limits ? (10 ** across[0] * limits.memory) / 4e9 : 1), peak);
  const place = ([low, high], from, to) => (value) => from + (to - from) * Math.min(1, Math.max(0, (Math.log10(value) - low) / (high - low)));
  const [x, y] = [place(across, left, right), place(up, bottom, top)];
  const decades = ([low, high]) => Array.from({ length: Math.floor(high - low) + 1 }, (_, it) => Number(`1e${low + it}`));

  const roof = (bytes, name, style) => {
    const slope = bytes / 1e9;
    const start = Math.max(10 ** across[0], 10 ** up[0] / slope);
    const [x1, y1, x2, y2] = [x(start), y(start * slope), x(peak / slope), y(peak)];
    const transform = `translate(${x1} ${y1}) rotate(${(Math.atan2(y2 - y1, x2 - x1) * 180) / Math.PI})`;
    return [svg("path", { d: `M${x1} ${y1}L${x2} ${y2}H${right}`, class: style }), label(12, -6, "start", `${name} ${short(slope)} GB/s`, { transform })];
  };
  const roofs = limits && [
    ...roof(limits.cache, "own cache", "roof cache"),
    ...roof(limits.memory, "memory", "roof"),
    label(x(limits.operations / limits.cache), y(peak) - 7, "start", `float32 peak ${short(peak)} GFLOP/s`),
  ];
  const radius = (step) => 3 + 8 * Math.sqrt(step.seconds / slowestFirst[0].seconds);
  put(
    "roofline",
    decades(across).flatMap((it) => [rule(x(it), top, x(it), bottom), label(x(it), bottom + 15, "middle", String(it))]),
    decades(up).flatMap((it) => [rule(left, y(it), right, y(it)), label(left - 6, y(it) + 4, "end", String(it))]),
    label((left + right) / 2, bottom + 34, "middle", "operations for each byte; steps with none are on the left edge, by their bytes"),
    label(0, 0, "middle", "GFLOP/s", { transform: `translate(8 ${(top + bottom) / 2}) rotate(-90)` }),
    shown.map((step) => mark("circle", step, { cx: x(intensity(step)), cy: y(speed(step)), r: radius(step) })),
    roofs ?? label(right, top, "end", "No limits were measured for this target"),
  );
}

const bar = (fraction, text) => html("span", { class: "bar" }, html("i", { style: `width: calc((100% - 52px) * ${fraction || 0})` }), text);

function drawPipeline() {
  const levels = [
    ["nodes", "Graph nodes", "product"],
    ["steps", "Steps in the plan", "blocks"],
    ["statements", "Kernel statements", "map"],
    ["instructions", "Machine instructions", "move"],
  ];
  put("levels", levels.flatMap(([unit, title, colour]) => {
    let count = 0;
    const stages = data.growth.filter((it) => it.unit === unit).map((it) => ({ pass: it.pass, count: (count += it.change) }));
    const row = (it) => html("div", {}, it.pass, bar(it.count / most(stages, (stage) => stage.count), whole(it.count)));
    return stages.length ? html("div", { class: colour }, html("h3", {}, title), stages.map(row)) : [];
  }));
}

function drawCharts() {
  for (const step of steps) step.marks = [];
  drawTimeline();
  drawRoofline();
  drawMap();
  shadeMarks();
}

function shadeMarks() {
  for (const box of $("map").querySelectorAll("rect")) box.classList.toggle("dim", !matches(box.buffer));
  for (const step of steps) {
    for (const { classList } of step.marks) {
      classList.toggle("dim", !matches(step));
      classList.toggle("chosen", step === view.chosen);
    }
  }
}
function hint(event) {
  const { buffer, dataset } = event.target;
  const step = event.target.closest?.("svg") && steps[dataset.step];
  $("tip").hidden = !step;
  if (!step) return;
  const lines = buffer
    ? [named(buffer.name, 200), `${buffer.role} · ${buffer.type}`, `${size(buffer.bytes)}, live in steps ${lifetime(buffer)}`]
    : [named(step.name, 200), step.operation + others(step), `${time(step.seconds)} · ${ofLimit(step)} · ${size(step.live)} live`];
  const tip = put("tip", html("b", {}, lines[0]), html("div", { class: "note" }, lines[1]), lines[2]);
  const beside = (at, length, room) => Math.max(0, at + 14 + length <= room ? at + 14 : Math.min(at - 14, room) - length);
  const { clientWidth, clientHeight } = document.documentElement;
  tip.style.translate = `${beside(event.clientX, tip.offsetWidth, clientWidth)}px ${beside(event.clientY, tip.offsetHeight, clientHeight)}px`;
}

