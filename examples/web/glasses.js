// Draws glasses that a face's pose matrix attaches to the head.

// In the head's frame: x to the subject's left, y down, z back; the outer eye corners are at ±0.5.
const FRONT_DEPTH = -0.3;
const BRIDGE = [-1, 0, 1].map((step) => [0.08 * step, -0.06 + 0.04 * Math.abs(step), FRONT_DEPTH]);

const makeLens = (side) =>
  Array.from({ length: 33 }, (_, step) => {
    const angle = (step * Math.PI) / 16;
    return [side * 0.36 + 0.28 * Math.cos(angle), 0.02 + 0.22 * Math.sin(angle), FRONT_DEPTH];
  });

const makeTemple = (side) => [
  [side * 0.64, -0.02, FRONT_DEPTH],
  [side * 0.78, -0.02, -0.1],
  [side * 0.84, 0, 0.7],
];

export function drawGlasses(context, { pose: { matrix }, size }) {
  const drawPolyline = (points) => {
    context.beginPath();
    for (const [x, y, z] of points) {
      context.lineTo(...matrix.slice(0, 2).map(([a, b, c, d]) => a * x + b * y + c * z + d + 0.5));
    }
    context.stroke();
  };
  Object.assign(context, { strokeStyle: "#111", fillStyle: "#28f5", lineWidth: size / 45 });
  for (const side of [-1, 1]) {
    const isBehindHead = side * matrix[2][0] > 0.15 * Math.hypot(...matrix[2]);
    if (!isBehindHead) drawPolyline(makeTemple(side));
    drawPolyline(makeLens(side));
    context.fill();
  }
  drawPolyline(BRIDGE);
}
