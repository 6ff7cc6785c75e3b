import { Face, type Point } from "./face.js";

type Context = CanvasRenderingContext2D | OffscreenCanvasRenderingContext2D;

export interface DrawOptions {
  /** Add each pose: magenta to the subject's left, green down, white ahead. */
  axes?: boolean;
  /** Add a green line from each open eye, in the direction of `Face.gaze`. */
  gaze?: boolean;
}

const WHITE = "#fff";
const GRAY = "#c8c8c8";
const GREEN = "#0f0";
const MAGENTA = "#f0f";
const AXES = [
  { color: MAGENTA, length: 0.4 },
  { color: GREEN, length: 0.4 },
  { color: WHITE, length: -0.8 },
];
const MIN_DETAILED_FACE_SIZE = 48; // CSS pixels; lines would cover a smaller face
const MIN_WIREFRAME_FACE_SIZE = 200; // CSS pixels; its edges would hide the features of a smaller face
const MIN_POINT_RADIUS = 1; // CSS pixels
const MIN_IRIS_OPENNESS = 0.25;
// In face sizes.
const POINT_RADIUS = 1 / 90;
const MESH_POINT_RADIUS = 1 / 250;
const IRIS_RADIUS = 0.035;
const GAZE_LENGTH = 0.6;

/**
 * Draws landmarks and irises over an image that `context` already shows. Hidden points are magenta. A large
 * mesh also gets the edges of its triangles.
 */
export function draw(context: Context, faces: Face | Iterable<Face>, { axes = false, gaze = false }: DrawOptions = {}): void {
  const cssPixel = measureCssPixel(context);
  context.save();
  context.translate(0.5, 0.5); // a canvas has (0, 0) at the corner of its first pixel
  for (const face of faces instanceof Face ? [faces] : faces) {
    const isMesh = face.markup.triangles.length > 0;
    if (isMesh && face.size >= MIN_WIREFRAME_FACE_SIZE * cssPixel) drawWireframe(context, face, cssPixel / 2);
    const minRadius = MIN_POINT_RADIUS * cssPixel;
    const radius = isMesh ? Math.max(MESH_POINT_RADIUS * face.size, minRadius / 2) : Math.max(POINT_RADIUS * face.size, minRadius);
    context.lineWidth = Math.max(face.size / 250, cssPixel);
    if (face.size >= MIN_DETAILED_FACE_SIZE * cssPixel) drawContours(context, face);
    face.landmarks.forEach((point, index) => {
      context.fillStyle = face.visible?.[index] === false ? MAGENTA : GREEN;
      traceCircle(context, point, radius);
      context.fill();
    });
    context.lineWidth *= 2;
    if (axes) drawAxes(context, face);
    if (gaze) drawGaze(context, face);
  }
  context.restore();
}

/** The drawing units in one CSS pixel, which are many when a large canvas is shown small. */
function measureCssPixel(context: Context): number {
  const { canvas } = context;
  const { a, b } = context.getTransform();
  const displayScale = "clientWidth" in canvas && canvas.clientWidth ? canvas.clientWidth / canvas.width : 1;
  return 1 / (displayScale * Math.hypot(a, b));
}

function drawWireframe(context: Context, { landmarks, markup }: Face, lineWidth: number): void {
  Object.assign(context, { lineWidth, strokeStyle: GRAY });
  context.beginPath();
  for (const triangle of markup.triangles) {
    context.moveTo(...landmarks[triangle[2]!]!);
    for (const index of triangle) context.lineTo(...landmarks[index]!);
  }
  context.stroke();
}

function drawContours(context: Context, face: Face): void {
  for (const curve of face.markup.curves) {
    drawPolyline(context, curve.map((index) => face.landmarks[index]!), WHITE);
  }
  context.strokeStyle = WHITE;
  for (const iris of selectOpenIrises(face)) {
    traceCircle(context, iris, IRIS_RADIUS * face.size);
    context.stroke();
  }
}

function drawAxes(context: Context, { pose }: Face): void {
  if (!pose) return;
  const getColumn = (column: number): Point => [pose.matrix[0]![column]!, pose.matrix[1]![column]!];
  AXES.forEach(({ color, length }, axis) => drawRay(context, getColumn(3), getColumn(axis), length, color));
}

function drawGaze(context: Context, face: Face): void {
  if (!face.gaze) return;
  const yaw = (face.gaze.yaw * Math.PI) / 180;
  const pitch = (face.gaze.pitch * Math.PI) / 180;
  const direction: Point = [-Math.sin(yaw), -Math.cos(yaw) * Math.sin(pitch)];
  for (const iris of selectOpenIrises(face)) drawRay(context, iris, direction, GAZE_LENGTH * face.size, GREEN);
}

/** The irises of the eyes that are open and mostly visible. */
function selectOpenIrises({ irises, eyeOpenness, visible, markup }: Face): Point[] {
  return (irises ?? []).filter((_, eye) => {
    const indices = markup.regions[eye ? "left_eye" : "right_eye"] ?? [];
    const visibleCount = indices.filter((index) => visible?.[index] ?? true).length;
    return (eyeOpenness?.[eye] ?? 0) >= MIN_IRIS_OPENNESS && visibleCount > indices.length / 2;
  });
}

function drawRay(context: Context, start: Point, direction: Point, length: number, color: string): void {
  drawPolyline(context, [start, [start[0] + length * direction[0], start[1] + length * direction[1]]], color);
}

function drawPolyline(context: Context, points: readonly Point[], color: string): void {
  context.strokeStyle = color;
  context.beginPath();
  for (const [x, y] of points) context.lineTo(x, y);
  context.stroke();
}

function traceCircle(context: Context, [x, y]: Point, radius: number): void {
  context.beginPath();
  context.arc(x, y, radius, 0, 2 * Math.PI);
}
