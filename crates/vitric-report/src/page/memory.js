
// The recovered types, and the memory map.

const lifetime = ({ live }) => `${live[0] + 1}–${live[1] + 1}`;
const extent = ({ bytes }) => (bytes === null ? "open" : size(bytes));

function drawMap() {
  if (!data.layout) return;
  const placed = data.layout.buffers.filter((it) => it.offset !== null && it.bytes !== null);
  $("map").style.display = placed.length ? "" : "none";
  const [left, right, top, bottom] = [62, $("map").clientWidth, 6, 200];
  const end = most(placed, (it) => it.offset + it.bytes);
  const x = (step) => left + ((right - left) * step) / (data.layout.steps || 1);
  const y = (bytes) => bottom - ((bottom - top) * bytes) / (end || 1);
  const box = (it) => {
    const [start, stop, upper] = [x(it.live[0]), x(it.live[1] + 1), y(it.offset + it.bytes)];
    const title = svg("title", {}, `${it.name}: ${it.type}\n${extent(it)}, live in steps ${lifetime(it)}`);
    return svg("rect", { x: start, y: upper, width: Math.max(stop - start, 1), height: Math.max(y(it.offset) - upper, 1) }, title);
  };
  const numbered = ticks(data.layout.steps, (right - left) / 120).filter((it) => it > 0 && Number.isInteger(it));
  const axis = numbered.map((it) => label(x(it - 0.5), bottom + 17, "middle", `step ${it}`));
  const names = [label(left - 8, top + 4, "end", size(end)), label(left - 8, bottom, "end", "0 B")];
  put("map", axis, names, rule(left, top, right, top), rule(left, bottom, right, bottom), placed.map(box));
}

function listLayouts() {
  if (!data.layout) return $("memory").remove();
  const { buffers, types, verdicts } = data.layout;
  const cells = (tag, texts) => texts.map((text, at) => html(tag, at < 2 ? { title: text } : { class: "number" }, text));
  const row = (it) => html("tr", {}, cells("td", [it.name, it.type, it.offset === null ? "–" : whole(it.offset), extent(it), lifetime(it)]));
  const head = html("thead", {}, html("tr", {}, cells("th", ["Name", "Type", "Offset", "Size", "Steps"])));
  put("verdicts", verdicts.join("; "));
  put("buffers", html("table", {}, head, html("tbody", {}, buffers.map(row))));
  put("types", types);
}
