import { FaceAlignError } from "./errors.js";
import { type Box, type Face, readFaces, splitRows } from "./face.js";
import { type ImageSource, takeSnapshot } from "./images.js";
import { type Markup, parseMarkup } from "./markup.js";
import type { Metadata } from "./protocol.js";
import { Session } from "./session.js";
import { rejectUnknownOptions, validateBox, validateParameter, validateRotation } from "./validation.js";

const MIN_FACE_SIZE_LIMIT = 8;

export interface AlignerOptions<ModelName extends string = "default" | "fast" | "mesh"> {
  /** A bundled model, or the URL or the bytes of an exported `facealign-app.onnx`. */
  model?: ModelName | URL | Uint8Array;
  /** In pixels. The default is 24; less in a very small image, and more in a very large one. */
  minFaceSize?: number;
  /** Faces that score less are left out. The default is 0.5. */
  minScore?: number;
  /** Keep only this many of the largest faces. */
  maxFaces?: number;
  /** Also look for faces that are sideways or upside down, at four times the cost. */
  anyRotation?: boolean;
}

export interface DetectOptions {
  /** Skip detection, and return one face for each box. */
  boxes?: readonly Box[];
  /** Clockwise degrees that make the image upright: a multiple of 90. */
  rotation?: number;
}

interface LoadedModel {
  session: Session;
  metadata: Metadata;
}

function resolveModel(model: AlignerOptions<string>["model"], modelUrls: Record<string, URL>): string | Uint8Array {
  const names = Object.keys(modelUrls);
  if (model === undefined) return modelUrls[names[0]!]!.href;
  if (model instanceof URL) return model.href;
  if (model instanceof Uint8Array) return model;
  validateParameter("model", model, names.includes(model), `"${names.join('", "')}", a URL or a Uint8Array`);
  return modelUrls[model]!.href;
}

/** An `Aligner` without the URLs of its models. Each entry point adds those that its builds contain. */
export class BaseAligner {
  readonly markup: Markup;
  /** The points, as x, y and z, that `Face.pose.matrix` maps to the image. */
  readonly meanFace: readonly (readonly number[])[] | null;
  /** @internal For `Tracker`. */
  readonly session: Session;

  /** @internal */
  protected constructor({ session, metadata }: Partial<LoadedModel> = {}) {
    if (!(session instanceof Session && metadata)) throw new FaceAlignError("use `await Aligner.create()`, not `new Aligner()`");
    this.markup = parseMarkup(metadata.markup, metadata.ibug68_markup ?? null);
    this.meanFace = metadata.mean_face && splitRows(metadata.mean_face, 3);
    this.session = session;
  }

  /** @internal The first of `modelUrls` is the default. */
  protected static async loadModel(options: AlignerOptions<string>, modelUrls: Record<string, URL>): Promise<LoadedModel> {
    validateParameter("options", options, typeof options === "object", "an object");
    const { model, minFaceSize, minScore = 0.5, maxFaces, anyRotation = false, ...unknown } = options;
    rejectUnknownOptions(unknown);
    validateParameter("minScore", minScore, Number.isFinite(minScore) && minScore >= 0 && minScore <= 1, "from 0 to 1");
    if (minFaceSize !== undefined) {
      const isValid = Number.isFinite(minFaceSize) && minFaceSize >= MIN_FACE_SIZE_LIMIT;
      validateParameter("minFaceSize", minFaceSize, isValid, `at least ${MIN_FACE_SIZE_LIMIT}`);
    }
    if (maxFaces !== undefined) {
      validateParameter("maxFaces", maxFaces, Number.isSafeInteger(maxFaces) && maxFaces > 0, "a positive integer");
    }
    const source = resolveModel(model, modelUrls);
    const session = new Session();
    const graphOptions = { minScore, minFaceSize: minFaceSize ?? 0, maxFaces: maxFaces ?? 0, anyRotation };
    return { session, metadata: await session.load(source, graphOptions) };
  }

  /** Every face, the largest first; or, with `boxes`, one face for each. */
  async detect(image: ImageSource, { boxes, rotation = 0, ...unknown }: DetectOptions = {}): Promise<Face[]> {
    rejectUnknownOptions(unknown);
    validateRotation(rotation);
    boxes?.forEach(validateBox);
    if (boxes?.length === 0) return [];
    const coordinates = boxes?.flatMap((box) => Array.from(box));
    const outputs = await this.session.run({ image: await takeSnapshot(image), rotation, boxes: coordinates });
    return readFaces(outputs, this.markup, false);
  }

  /** Ends the worker and frees its memory. Pending calls are rejected. */
  close(): void {
    this.session.close();
  }
}
