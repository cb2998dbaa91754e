// What became of each node: in a table, and under the search as it is typed.

const FATES = ["fused", "alone", "control", "folded", "removed"];
const MOST_ANSWERS = 6;

let chosenFate = null;

// The words, and the step that they lead to.
function story(node) {
  const step = steps[node.step];
  if (!node.steps.length) {
    const reason = node.twin === null ? node.reason : `it computes the same as ${shortened(nodes[node.twin].name, 60)}`;
    const lead = node.twin === null ? "The nearest step is" : "That runs in";
    return { text: `${node.fate === "control" ? "No step" : capitalized(node.fate)}: ${reason}.${step ? ` ${lead} ` : ""}`, step };
  }
  const more = node.steps.length > 1 ? `${counted(node.steps.length, "step")}, mostly in ` : "";
  const verb = more ? "Runs in " : node.fate === "fused" ? "Fused into " : "Runs alone in ";
  return { text: `${verb}${more}`, step, figure: node.seconds ? `, for about ${time(node.seconds)}` : "" };
}
const stepTitle = (step) => [`step ${step.number + 1}, `, named(step.name, 40)];

// An exact name first, and then the names that hold the text.
function foundNodes() {
  const typed = view.q.trim();
  const rank = ({ name }) => (name === typed ? 0 : name.toLowerCase() === typed.toLowerCase() ? 1 : name.toLowerCase().includes(typed.toLowerCase()) ? 2 : 3);
  return nodes.filter(matches).sort((a, b) => rank(a) - rank(b));
}

function listNodes() {
  const found = foundNodes();
  const counts = FATES.map((fate) => [fate, sum(found, (it) => it.fate === fate)]).filter(([fate, count]) => count || fate === chosenFate);
  choices("kinds", counts.map(([fate, count]) => [fate, `${whole(count)} ${fate}`]), chosenFate, (fate) => {
    chosenFate = chosenFate === fate ? null : fate;
    listNodes();
  });
  const fate = (node) => {
    const { text, step, figure = "" } = story(node);
    return html("span", { title: text }, text, step ? link(toStep(step), ...stepTitle(step)) : "", figure);
  };
  const columns = [
    column("Node", "", (it) => it.name, (it) => named(it.name, 56)),
    column("Operator", "share", (it) => it.operator, (it) => it.operator),
    column("Fate", "wide", (it) => it.fate, fate),
  ];
  table("nodes", columns, found.filter((it) => !chosenFate || it.fate === chosenFate));
}

function answer() {
  const found = foundNodes();
  const ofNode = (node) => {
    const { text, step, figure = "" } = story(node);
    const lines = [html("b", {}, named(node.name, 70)), ` ${node.operator}`, html("small", {}, text, step ? html("u", {}, stepTitle(step)) : "", figure)];
    return link(step ? toStep(step) : { at: "fates" }, ...lines);
  };
  const typed = view.q.trim().toLowerCase();
  const tensors = [...data.weights, ...data.buffers].filter((it) => /weight|tensor|output/.test(it.role) && it.name.toLowerCase().includes(typed));
  const ofTensor = (it) => link({ at: "memory" }, html("b", {}, named(it.name, 70)), html("small", {}, `${capitalized(it.role)}: ${it.type}, ${size(it.bytes)}`));
  const shown = [...found.slice(0, MOST_ANSWERS).map(ofNode), ...(found.length ? [] : tensors.slice(0, MOST_ANSWERS).map(ofTensor))];
  const more = found.length > MOST_ANSWERS ? Object.assign(link({ at: "fates" }, `All ${whole(found.length)} nodes`), { className: "note" }) : [];
  put("answers", shown.length ? shown : html("p", { class: "note" }, "No node, operator or tensor has that in its name."), more);
}

