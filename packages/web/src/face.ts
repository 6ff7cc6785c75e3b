import { FaceAlignError } from "./errors.js";
import type { Markup } from "./markup.js";
import type { Outputs } from "./protocol.js";

/** Pixels of the upright image; (0, 0) is the center of the top-left pixel. */
export type Point = readonly [x: number, y: number];
export type Box = readonly [x1: number, y1: number, x2: number, y2: number];

/** Degrees. */
export interface Pose {
  /** Positive when the face turns to the image's left. */
  readonly yaw: number;
  /** Positive when it looks up. */
  readonly pitch: number;
  /** Positive when it leans clockwise. */
  readonly roll: number;
  /** Four rows of four: weak perspective, from `Aligner.meanFace` to image pixels. */
  readonly matrix: readonly (readonly number[])[];
}

/** Degrees in the camera's frame, with the signs of `Pose`. */
export interface Gaze {
  readonly yaw: number;
  readonly pitch: number;
}

export function splitRows(values: readonly number[], width: number): number[][] {
  return Array.from({ length: values.length / width }, (_, row) => values.slice(row * width, (row + 1) * width));
}

/** One face. What the model cannot give is null. */
export class Face {
  /** In `markup`'s order: 68 points, or 478 for `mesh`. */
  declare readonly landmarks: readonly Point[];
  /** The landmarks' bounding box. */
  declare readonly box: Box;
  /** The probability, 0 to 1, that this is a face. */
  declare readonly score: number | null;
  /** For each point, the probability that its error is under 5% of the outer-eye distance. */
  declare readonly confidence: readonly number[] | null;
  /** False behind an object, behind the head, or outside the image. */
  declare readonly visible: readonly boolean[] | null;
  declare readonly pose: Pose | null;
  declare readonly trackId: number | null;
  /** Pixels behind the points' mean. `mesh` and `projected-3d` have it. */
  declare readonly depth: readonly number[] | null;
  /** The iris centers, the subject's right first. */
  declare readonly irises: readonly [Point, Point] | null;
  declare readonly gaze: Gaze | null;
  /** 0 is shut and about 1 is wide open; the subject's right eye first. */
  declare readonly eyeOpenness: readonly [number, number] | null;
  /** 0 is shut, and about 1 is as wide open as in a yawn. */
  declare readonly mouthOpenness: number | null;
  readonly #markup: Markup;

  /** @internal */
  constructor(fields: FaceFields, markup: Markup) {
    Object.assign(this, fields);
    this.#markup = markup;
  }

  get markup(): Markup {
    return this.#markup;
  }

  /** The geometric mean of the box's sides. */
  get size(): number {
    const [x1, y1, x2, y2] = this.box;
    return Math.sqrt((x2 - x1) * (y2 - y1));
  }

  /** The eye centers, nose tip and mouth corners, the subject's right first. */
  get fivePoints(): Point[] {
    if (!this.#markup.fivePoints.length) throw new FaceAlignError("this model's markup defines no five points");
    return this.#markup.fivePoints.map((indices) => {
      const computeMean = (axis: 0 | 1) =>
        indices.reduce((sum, index) => sum + this.landmarks[index]![axis], 0) / indices.length;
      return [computeMean(0), computeMean(1)];
    });
  }

  /** The points of a named region, such as "jaw" or "left_eye". */
  region(name: string): Point[] {
    const { regions } = this.#markup;
    if (!Object.hasOwn(regions, name)) {
      throw new FaceAlignError(`unknown region ${name}: choose from ${Object.keys(regions).join(", ")}`);
    }
    return regions[name]!.map((index) => this.landmarks[index]!);
  }

  /** This face with iBUG's 68 points, selected from its own, and their box. */
  toIbug68(): Face {
    const { ibug68, ibug68Markup } = this.#markup;
    if (!ibug68Markup) return this;
    if (!ibug68.length) throw new FaceAlignError("this model's markup defines no ibug68");
    const selectValues = <Value>(values: readonly Value[] | null) => values && ibug68.map((index) => values[index]!);
    const landmarks = selectValues(this.landmarks)!;
    const xs = landmarks.map(([x]) => x);
    const ys = landmarks.map(([, y]) => y);
    const depth = selectValues(this.depth);
    const meanDepth = (depth ?? []).reduce((sum, value) => sum + value, 0) / ibug68.length;
    const fields: FaceFields = {
      ...(this as FaceFields),
      landmarks,
      box: [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)],
      confidence: selectValues(this.confidence),
      visible: selectValues(this.visible),
      depth: depth && depth.map((value) => value - meanDepth),
    };
    return new Face(fields, ibug68Markup);
  }
}

type FaceFields = Omit<Face, "markup" | "size" | "fivePoints" | "region" | "toIbug68">;

/** @internal */
export function readFaces(outputs: Outputs, markup: Markup, isTracked: boolean): Face[] {
  return Array.from(outputs.scores!, (_, index) => new Face(readFields(outputs, index, isTracked), markup));
}

function readFields(outputs: Outputs, index: number, isTracked: boolean): FaceFields {
  const readField = <Value>(name: string, convert: (values: number[]) => unknown = (values) => values) => {
    const data = outputs[name];
    if (!data) return null;
    const width = data.length / outputs.scores!.length;
    return convert(Array.from(data.subarray(index * width, (index + 1) * width))) as Value;
  };
  const matrix = readField("pose_matrix", (values) => splitRows(values, 4));
  return {
    landmarks: readField("landmarks", (values) => splitRows(values, 2))!,
    box: readField("boxes")!,
    score: readField("scores", ([score]) => (Number.isNaN(score) ? null : score)),
    confidence: readField("confidence"),
    visible: readField("visible", (values) => values.map(Boolean)),
    pose: readField("pose", ([yaw, pitch, roll]) => ({ yaw, pitch, roll, matrix })),
    trackId: isTracked ? readField("track_ids", ([id]) => id) : null,
    depth: readField("depth"),
    irises: readField("irises", (values) => splitRows(values, 2)),
    gaze: readField("gaze", ([yaw, pitch]) => ({ yaw, pitch })),
    eyeOpenness: readField("eye_openness"),
    mouthOpenness: readField("mouth_openness", ([openness]) => openness),
  };
}
