// The messages between a `Session` and its worker.
import type { Snapshot } from "./images.js";

export interface GraphOptions {
  minScore: number;
  /** 0 selects the default. */
  minFaceSize: number;
  /** 0 is no limit. */
  maxFaces: number;
  anyRotation: boolean;
}

export interface RunRequest {
  image: Snapshot;
  rotation: number;
  boxes?: number[];
  state?: Float32Array;
  elapsedSeconds?: number;
  smooth?: boolean;
}

export type Request = { model: string | Uint8Array; options: GraphOptions } | RunRequest;

/** The graph's float outputs, by name. A field that the model lacks is absent. */
export type Outputs = Partial<Record<string, Float32Array>>;

export interface StoredMarkup {
  mirror: number[];
  regions?: Record<string, number[]>;
  curves?: number[][];
  five_points?: number[][];
  triangles?: number[][];
  ibug68?: number[];
}

export interface Metadata {
  markup: StoredMarkup;
  /** iBUG's markup, if `markup` is another. */
  ibug68_markup?: StoredMarkup;
  mean_face: number[] | null;
}

/** The worker answers each request once, in order. It transfers a snapshot's bytes back, for reuse. */
export type Response = { result: Metadata | Outputs; imageBuffer?: ArrayBuffer } | { error: string };
