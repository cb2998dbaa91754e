// The chosen step: its nodes, its figures and its code.

const NO_CODE = "The driver copies the bytes.";
const LONGEST_COLOURED = 200_000;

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
  const chip = (node, at) => html("span", { title: `about ${percent(step.shares[at].time, 1)} of the step` }, html("small", {}, `${node.operator} `), node.name);
  put(
    "step",
    html("h2", {}, html("div", { class: `dot ${step.kind}` }, named(step.name, 110)), html("small", {}, `step ${step.number + 1} · ${step.operation} · kernel ${kernel.name}${sharers > 1 ? `, shared by ${sharers} steps` : ""}`)),
    html("div", { class: "chips" }, step.members.map(chip)),
    html(
      "div",
      { class: "facts" },
      fact("Time", step.trips ? `${time(step.seconds)} (${range(step.spread)})${trips(step)}` : "not run"),
      fact("Speed", step.limit ? `${ofLimit(step)}, on ${counted(step.threads, "thread")}` : ofLimit(step)),
      fact("Work", `${scaled(step.operations, 1000, ["FLOP", "kFLOP", "MFLOP", "GFLOP"])} on ${size(step.bytes)}`),
      fact("Vectorised", verdict(step.vectors)),
      fact("Threaded", verdict(step.sharing)),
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

