// Textures for `MeshRenderer`: an image, with the position of each landmark in it.

const PAINT_SIZE = 512; // pixels
const ORANGE = "#f08a1c";
const WHITE = "#fff6e8";
const BLACK = "#1c1210";
// A tiger's left half, in the unit square around the mean face.
const WHITE_PATCHES = [
  { center: [0.29, 0.29], radii: [0.14, 0.11] },
  { center: [0.4, 0.67], radii: [0.17, 0.1] },
  { center: [0.5, 0.88], radii: [0.17, 0.14] },
];
const STRIPES = [
  { base: [0.5, 0.04], tip: [0.22, 0.06] },
  { base: [0.5, 0.11], tip: [0.29, 0.13] },
  { base: [0.5, 0.18], tip: [0.39, 0.21] },
  { base: [0, 0.2], tip: [0.2, 0.14] },
  { base: [0, 0.4], tip: [0.32, 0.45] },
  { base: [0, 0.51], tip: [0.27, 0.55] },
  { base: [0.03, 0.63], tip: [0.21, 0.65] },
  { base: [0.08, 0.76], tip: [0.27, 0.78] },
];
const STRIPE_HALF_WIDTH = 0.022;

/** Returns the mean face's [x, y] points, stretched to fill an image of this size. */
function projectMeanFace({ meanFace }, { width, height }) {
  const normalizeAxis = (axis, length) => {
    const values = meanFace.map((point) => point[axis]);
    const minimum = Math.min(...values);
    const range = Math.max(...values) - minimum;
    return values.map((value) => ((value - minimum) / range) * length - 0.5);
  };
  const ys = normalizeAxis(1, height);
  return normalizeAxis(0, width).map((x, index) => [x, ys[index]]);
}

/** Paints a tiger on the mean face of a `mesh` aligner. */
export function paintTexture(aligner) {
  const image = new OffscreenCanvas(PAINT_SIZE, PAINT_SIZE);
  const context = image.getContext("2d");
  const points = projectMeanFace(aligner, image);
  context.fillStyle = ORANGE;
  context.fillRect(0, 0, PAINT_SIZE, PAINT_SIZE);
  for (const side of [1, -1]) {
    context.setTransform(side * PAINT_SIZE, 0, 0, PAINT_SIZE, side > 0 ? 0 : PAINT_SIZE, 0);
    paintHalf(context);
  }
  context.resetTransform();
  Object.assign(context, { fillStyle: BLACK, strokeStyle: BLACK, lineJoin: "round" });
  for (const [name, lineWidth] of Object.entries({ right_eye: 22, left_eye: 22, outer_lips: 4 })) {
    context.lineWidth = lineWidth;
    context.beginPath();
    for (const index of aligner.markup.regions[name]) context.lineTo(...points[index]);
    context.closePath();
    context.fill();
    context.stroke();
  }
  const [noseIndex] = aligner.markup.fivePoints[2];
  fillEllipse(context, points[noseIndex], [0.09 * PAINT_SIZE, 0.05 * PAINT_SIZE]);
  return { image, points };
}

function paintHalf(context) {
  context.fillStyle = WHITE;
  for (const { center, radii } of WHITE_PATCHES) fillEllipse(context, center, radii);
  context.fillStyle = BLACK;
  for (const { base: [x, y], tip } of STRIPES) {
    context.beginPath();
    context.moveTo(x, y - STRIPE_HALF_WIDTH);
    context.quadraticCurveTo((x + tip[0]) / 2, y - 2 * STRIPE_HALF_WIDTH, ...tip);
    context.quadraticCurveTo((x + tip[0]) / 2, y, x, y + STRIPE_HALF_WIDTH);
    context.fill();
  }
}

function fillEllipse(context, center, radii) {
  context.beginPath();
  context.ellipse(...center, ...radii, 0, 0, 2 * Math.PI);
  context.fill();
}

/** Uses the largest face in `image`, or the whole image if it shows none. */
export async function makeImageTexture(aligner, image) {
  const [face] = await aligner.detect(image);
  return { image, points: face?.landmarks ?? projectMeanFace(aligner, image) };
}
