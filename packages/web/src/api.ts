// What both entry points export, besides their own `Aligner`.
export type { AlignerOptions, DetectOptions } from "./aligner.js";
export { draw, type DrawOptions } from "./drawing.js";
export { FaceAlignError } from "./errors.js";
export { Face, type Box, type Gaze, type Point, type Pose } from "./face.js";
export type { ImageSource } from "./images.js";
export type { Markup } from "./markup.js";
export { Tracker, type TrackerOptions } from "./tracker.js";
