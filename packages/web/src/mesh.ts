// `facealign-sdk/mesh`: the same API, in a build that contains no non-commercial weights.
import { type AlignerOptions, BaseAligner } from "./aligner.js";

export * from "./api.js";

/** Finds faces and their 478 landmarks, in a worker of its own. */
export class Aligner extends BaseAligner {
  /** Downloads and loads one model: `"mesh"` unless `options` gives a URL or bytes. */
  static async create(options: AlignerOptions<"mesh"> = {}): Promise<Aligner> {
    const modelUrls = { mesh: new URL("../models/mesh.onnx", import.meta.url) };
    return new Aligner(await BaseAligner.loadModel(options, modelUrls));
  }
}
