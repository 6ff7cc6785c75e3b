import { FaceAlignError } from "./errors.js";
import type { Box } from "./face.js";

const MAX_COORDINATE_SUM = 1e7; // pixels; beyond this, float32 does not resolve adjacent pixels
const MIN_BOX_SIDE = 0.01; // pixels

export function validateParameter(name: string, value: unknown, isValid: boolean, expected: string): void {
  if (!isValid) throw new FaceAlignError(`${name} must be ${expected}, not ${String(value)}`);
}

export function validateRotation(rotation: number): void {
  validateParameter("rotation", rotation, Number.isInteger(rotation) && rotation % 90 === 0, "a multiple of 90");
}

export function rejectUnknownOptions(options: object): void {
  const names = Object.keys(options);
  if (names.length) throw new FaceAlignError(`unknown option: ${names.join(", ")}`);
}

export function validateBox(box: Box): void {
  validateParameter("each box", box, box?.length === 4, "[x1, y1, x2, y2]");
  const [x1, y1, x2, y2] = box;
  const isFinite = box.every(Number.isFinite) && box.reduce((sum, value) => sum + Math.abs(value), 0) < MAX_COORDINATE_SUM;
  const hasArea = Math.min(x2 - x1, y2 - y1) >= MIN_BOX_SIDE;
  const isNormalized = box.every((value) => value >= 0 && value <= 1);
  validateParameter("each box", box, isFinite && hasArea && !isNormalized, "[x1, y1, x2, y2] in pixels");
}
