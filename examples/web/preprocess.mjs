// Prepares a drawing as MNIST's digits were: fitted to 20 × 20, with its centre of mass in the middle of 28 × 28.
export const SIDE = 28;
const FITTED = 20;

function measure({ data, width, height }) {
  let [left, right, top, bottom, mass, sumX, sumY] = [width, 0, height, 0, 0, 0, 0];
  for (let y = 0; y < height; ++y) {
    for (let x = 0; x < width; ++x) {
      const ink = data[4 * (y * width + x) + 3];
      if (ink === 0) continue;
      left = Math.min(left, x);
      right = Math.max(right, x + 1);
      top = Math.min(top, y);
      bottom = y + 1;
      mass += ink;
      sumX += ink * (x + 0.5);
      sumY += ink * (y + 0.5);
    }
  }
  return { left, right, top, bottom, centreX: sumX / mass, centreY: sumY / mass };
}

// Takes an ImageData that is opaque where there is ink, and gives grey levels. Each is the mean over its area, as
// browsers differ in how they shrink a picture.
export function preprocess(drawing) {
  const { left, right, top, bottom, centreX, centreY } = measure(drawing);
  const scale = FITTED / Math.max(right - left, bottom - top);
  // MNIST's middle is that of the pixel (14, 14).
  const cellOf = (at, centre) => Math.floor((at + 0.5 - centre) * scale + SIDE / 2 + 0.5);
  const sums = new Float32Array(SIDE * SIDE);
  for (let y = top; y < bottom; ++y) {
    const row = cellOf(y, centreY);
    for (let x = left; x < right; ++x) {
      const column = cellOf(x, centreX);
      if (Math.min(row, column) >= 0 && Math.max(row, column) < SIDE)
        sums[row * SIDE + column] += drawing.data[4 * (y * drawing.width + x) + 3] * scale * scale;
    }
  }
  return new Uint8ClampedArray(sums);
}
