// Long names lose what they share with others, and keep where they part from them.

const everyName = [...new Set(sides.flatMap(({ data }) => [...data.nodes, ...data.buffers, ...data.weights].map((it) => it.name)))].sort();
const placeOfName = new Map(everyName.map((name, at) => [name, at]));
const sharedWithNext = everyName.map((name, at) => {
  const next = everyName[at + 1] ?? "";
  let length = 0;
  while (length < name.length && name[length] === next[length]) length++;
  return length;
});

// The positions at which some other name, alike until then, goes its own way.
function forks(name) {
  const [place, found] = [placeOfName.get(name), []];
  for (const direction of place === undefined ? [] : [-1, 1]) {
    let least = Infinity;
    for (let at = direction < 0 ? place - 1 : place; at >= 0 && at < everyName.length - 1 && least > 0; at += direction) {
      if (sharedWithNext[at] < least) found.push((least = sharedWithNext[at]));
    }
  }
  return found;
}

const shortenings = new Map();
function shortened(name, room) {
  if (name.length <= room) return name;
  if (!shortenings.has(`${room} ${name}`)) shortenings.set(`${room} ${name}`, shorten(name, room));
  return shortenings.get(`${room} ${name}`);
}

function shorten(name, room) {
  // A part of a path, or else a word, with the separator after it. Long ones count as several.
  const pattern = name.includes("/") ? /[^/]{0,20}(?:\/|$)|.{12}/gsu : /[^._: -]{0,12}(?:[._: -]|$)|.{12}/gsu;
  const words = Array.from(name.matchAll(pattern), (it) => ({ text: it[0], start: it.index })).filter((it) => it.text);
  const parting = forks(name);
  const tells = (word) => parting.some((at) => at >= word.start && at < word.start + word.text.length);
  words.forEach((word, at) => (word.isNeeded = at === words.length - 1 || tells(word)));
  const text = () => words.map((it, at) => (!it.isDropped ? it.text : words[at - 1]?.isDropped ? "" : "…")).join("");
  // The last words tell the most, so the first go first.
  let length = name.length;
  for (const [at, word] of words.entries()) {
    if (length <= room || word.isNeeded) continue;
    word.isDropped = true;
    length -= word.text.length - (words[at - 1]?.isDropped ? 0 : 1);
  }
  return text();
}

const named = (name, room = 46) => html("span", { title: name }, shortened(name, room));

