import { load } from "./digits.js";

// The network was trained on 32×32 bitmaps that a digit fills from top to bottom, as counts of ink in 8×8 cells.
const [SIDE, CELL, CELLS, PEN, WIDEST] = [32, 4, 8, 5.5, 18];

const model = await load();
const [paper, seen, digit, detail, clear] = ["paper", "seen", "digit", "detail", "clear"].map((id) => document.getElementById(id));
let strokes = [];

function draw(canvas, width, place = (point) => point) {
  const pen = Object.assign(canvas.getContext("2d"), { lineWidth: width, lineCap: "round", lineJoin: "round" });
  pen.clearRect(0, 0, canvas.width, canvas.height);
  for (const stroke of strokes) {
    pen.beginPath();
    [stroke[0], ...stroke].forEach((point) => pen.lineTo(...place(point)));
    pen.stroke();
  }
  return pen;
}

function image() {
  const [[middleX, width], [middleY, height]] = [0, 1].map((axis) => {
    const all = strokes.flat().map((point) => point[axis]);
    const [least, most] = [Math.min(...all), Math.max(...all)];
    return [(least + most) / 2, most - least + 1];
  });
  const tall = (SIDE - PEN) / height;
  const wide = Math.min(tall, WIDEST / width);
  const place = ([x, y]) => [SIDE / 2 + (x - middleX) * wide, SIDE / 2 + (y - middleY) * tall];
  const { data } = draw(new OffscreenCanvas(SIDE, SIDE), PEN, place).getImageData(0, 0, SIDE, SIDE);
  const cells = new Uint8Array(CELLS * CELLS);
  for (let at = 0; at < SIDE * SIDE; at++) {
    cells[Math.floor(at / SIDE / CELL) * CELLS + Math.floor((at % SIDE) / CELL)] += data[4 * at + 3] > 127;
  }
  return cells;
}

function show() {
  draw(paper, 16);
  const shades = new ImageData(CELLS, CELLS);
  [digit.value, detail.textContent] = ["?", "Draw in the square."];
  if (strokes.length > 0) {
    const images = image();
    const { digits, confidence } = model.run({ images });
    [digit.value, detail.textContent] = [digits[0], `${Math.round(100 * confidence[0])}% sure`];
    images.forEach((ink, at) => (shades.data[4 * at + 3] = 16 * ink));
  }
  seen.getContext("2d").putImageData(shades, 0, 0);
}

paper.onpointerdown = (event) => {
  paper.setPointerCapture(event.pointerId);
  strokes.push([[event.offsetX, event.offsetY]]);
  show();
};
paper.onpointermove = (event) => {
  if (!paper.hasPointerCapture(event.pointerId)) return;
  strokes.at(-1).push([event.offsetX, event.offsetY]);
  show();
};
clear.onclick = () => {
  strokes = [];
  show();
};
show();
