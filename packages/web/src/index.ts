import { type AlignerOptions, BaseAligner } from "./aligner.js";

export * from "./api.js";

/** Finds faces and their landmarks, in a worker of its own. */
export class Aligner extends BaseAligner {
  /** Downloads and loads one model: `"default"` unless `options` names another. */
  static async create(options: AlignerOptions = {}): Promise<Aligner> {
    // Bundlers recognize this exact form, and emit the files.
    const modelUrls = {
      default: new URL("../models/default.onnx", import.meta.url),
      fast: new URL("../models/fast.onnx", import.meta.url),
      mesh: new URL("../models/mesh.onnx", import.meta.url),
    };
    return new Aligner(await BaseAligner.loadModel(options, modelUrls));
  }
}
