import create from "./lenet.mjs";
import { preprocess, SIDE } from "./preprocess.mjs";

const $ = (selector) => document.querySelector(selector);
const pad = $("#pad");
const pen = pad.getContext("2d", { willReadFrequently: true });
const bars = Array.from({ length: 10 }, (_, digit) => {
  const bar = $("#bars").appendChild($("#bar").content.firstElementChild.cloneNode(true));
  bar.querySelector("b").textContent = digit;
  return bar;
});

const lenet = await create().catch((error) => {
  $("#status").textContent = `The model did not load: ${error.message}`;
  throw error;
});

function show(image, probabilities) {
  const seen = new ImageData(SIDE, SIDE);
  image.forEach((grey, i) => seen.data.set([grey, grey, grey, 255], 4 * i));
  $("#seen").getContext("2d").putImageData(seen, 0, 0);
  const best = probabilities.indexOf(Math.max(...probabilities));
  $("#digit").textContent = best >= 0 ? best : "";
  bars.forEach((bar, digit) => {
    const probability = probabilities[digit] ?? 0;
    bar.classList.toggle("best", digit === best);
    bar.querySelector("progress").value = probability;
    bar.querySelector("span").textContent = `${Math.round(100 * probability)}%`;
  });
}

function classify() {
  const image = preprocess(pen.getImageData(0, 0, pad.width, pad.height));
  const feeds = { images: { data: image, dims: [1, 1, SIDE, SIDE] } };
  show(image, lenet.runSync(feeds).probabilities.data);
  return feeds;
}

// A browser's clock is too coarse for one call.
function showTime(feeds) {
  const start = performance.now();
  let calls = 0;
  for (; performance.now() - start < 10; ++calls) lenet.runSync(feeds);
  $("#status").textContent = `${Math.round((1000 * (performance.now() - start)) / calls)} µs a call`;
}

// The last point of each pointer that is down.
const points = new Map();

function pointOf({ clientX, clientY }) {
  const { left, top, width } = pad.getBoundingClientRect();
  return [((clientX - left) * pad.width) / width, ((clientY - top) * pad.width) / width];
}

function drawTo(event) {
  const point = pointOf(event);
  pen.beginPath();
  pen.moveTo(...points.get(event.pointerId));
  // A line of no length would leave no dot.
  pen.lineTo(point[0] + 0.01, point[1]);
  pen.stroke();
  points.set(event.pointerId, point);
  classify();
}

function clear() {
  points.clear();
  pen.clearRect(0, 0, pad.width, pad.height);
  Object.assign(pen, { lineWidth: pad.width / 12, lineCap: "round", strokeStyle: getComputedStyle(pad).color });
  show([], []);
  $("#status").textContent = "Use a mouse or a finger";
}

pad.onpointerdown = (event) => {
  if (event.button !== 0) return;
  pad.setPointerCapture(event.pointerId);
  points.set(event.pointerId, pointOf(event));
  drawTo(event);
};
pad.onpointermove = (event) => {
  if (points.has(event.pointerId)) drawTo(event);
};
pad.onpointerup = pad.onpointercancel = (event) => {
  if (points.delete(event.pointerId)) showTime(classify());
};
// Or Chromium takes a quick stroke for a fling, and the next tap only stops that.
pad.addEventListener("touchstart", (event) => event.preventDefault());
$("#clear").onclick = clear;
clear();
