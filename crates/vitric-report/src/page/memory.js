// What takes the memory: the peak, the workspace's map, the buffers and the weights.

const lifetime = ({ live }) => `${live[0] + 1}–${live[1] + 1}`;
const isAtPeak = ({ live }) => peakStep && live[0] <= peakStep.number && peakStep.number <= live[1];

function drawMap() {
  const placed = data.buffers.filter((it) => it.offset !== null);
  $("map").toggleAttribute("hidden", !placed.length);
  const [left, right, top, bottom] = [62, $("map").clientWidth, 16, 200];
  const x = (step) => left + ((right - left) * step) / (steps.length || 1);
  const y = (bytes) => bottom - ((bottom - top) * bytes) / (data.workspace || 1);
  const box = (buffer) => {
    const [start, stop, upper] = [x(buffer.live[0]), x(buffer.live[1] + 1), y(buffer.offset + buffer.bytes)];
    const place = { x: start, y: upper, width: Math.max(stop - start, 1), height: Math.max(y(buffer.offset) - upper, 1) };
    return Object.assign(svg("rect", { ...place, "data-step": buffer.step }), { buffer });
  };
  const numbered = ticks(steps.length, (right - left) / 120).filter((it) => it > 0 && Number.isInteger(it));
  const axis = numbered.map((it) => label(x(it - 0.5), bottom + 17, "middle", `step ${it}`));
  const names = [label(left - 8, top + 4, "end", size(data.workspace)), label(left - 8, bottom, "end", "0 B")];
  const peak = peakStep ? markPeak(x(peakStep.number + 0.5), 2, bottom, right) : [];
  put("map", axis, names, rule(left, top, right, top), rule(left, bottom, right, bottom), placed.map(box), peak);
}

function describeMemory() {
  const weights = sum(data.weights, (it) => it.bytes);
  const peak = peakStep ? [`At the peak, ${size(peakStep.live)} is live, in step ${peakStep.number + 1}: `, stepLink(peakStep, 80), ". "] : [];
  put("peak", peak, `The workspace takes ${size(data.workspace)}; outputs, and buffers whose sizes depend on data, lie outside it. `,
    `The weights take ${size(weights)}, and ${size(data.fileWeights)} in the file.`);
  const gained = Map.groupBy(data.weights.flatMap((it) => it.growth), (it) => it.reason);
  const causes = Array.from(gained, ([reason, parts]) => ({ reason, bytes: sum(parts, (it) => it.bytes) })).filter((it) => it.bytes >= weights / 1000);
  put("growth", causes.sort((a, b) => b.bytes - a.bytes).map((it) => html("p", {}, `The weights gain ${size(it.bytes)} because ${it.reason}.`)));
  $("recovered").hidden = !data.layout;
  put("verdicts", data.layout?.verdicts.join("; ") ?? "");
  put("types", data.layout?.types ?? "");
}

function listMemory() {
  const largestFirst = (items) => items.filter(matches).sort((a, b) => b.bytes - a.bytes);
  const name = (note) => column("Name", "", (it) => it.name, (it) => [
    steps[it.step] ? link(toStep(steps[it.step]), named(it.name, 60)) : named(it.name, 60),
    html("small", {}, [it.role, it.type, ...note(it)].join(" · ")),
  ]);
  const bytes = figures("Size", (it) => it.bytes, size);
  const empty = view.q ? {} : { empty: "There are none." };
  const live = figures("Steps", (it) => it.live[0], (_, it) => lifetime(it));
  table("buffers", [name((it) => (isAtPeak(it) ? ["live at the peak"] : [])), bytes, live], largestFirst(data.buffers), empty);
  const gain = (it) => sum(it.growth, (part) => part.bytes);
  const gained = figures("Gained", gain, (value, it) => html("span", { title: it.growth.map((part) => part.reason).join("; ") }, value ? size(value) : "–"));
  table("weights", [name(() => []), bytes, gained], largestFirst(data.weights), empty);
}

