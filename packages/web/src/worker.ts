// Loads one graph, and runs it off the caller's thread.
import { InferenceSession, Tensor, env } from "onnxruntime-web/wasm";

import { describeError } from "./errors.js";
import type { Snapshot } from "./images.js";
import type { GraphOptions, Metadata, Outputs, Request, Response, RunRequest } from "./protocol.js";

env.wasm.numThreads = 1;

const CONSTANT_OUTPUTS = new Set(["metadata", "triangles"]);
const BLANK_IMAGE = { data: new Uint8ClampedArray(4), width: 1, height: 1 };
let session: InferenceSession;
let graphOptions: GraphOptions;
let context: OffscreenCanvasRenderingContext2D | undefined;
let queue = Promise.resolve();

const makeInteger = (value: number | boolean) => new Tensor("int64", [BigInt(value)], []);
const makeFloat = (value: number) => new Tensor("float32", [value], []);

function readBitmap(bitmap: ImageBitmap): ImageData {
  const { width, height } = bitmap;
  try {
    if (context?.canvas.width !== width || context.canvas.height !== height) {
      context = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true })!;
      context.globalCompositeOperation = "copy"; // the previous image must not show through
    }
    context.drawImage(bitmap, 0, 0);
    return context.getImageData(0, 0, width, height);
  } finally {
    bitmap.close();
  }
}

function makeImageTensor(image: Snapshot): Tensor {
  const { data, width, height } = image instanceof ImageBitmap ? readBitmap(image) : image;
  return new Tensor("uint8", new Uint8Array(data.buffer), [height, width, 4]);
}

function makeInputs({ image, rotation, boxes = [], state, elapsedSeconds = 0, smooth = false }: RunRequest) {
  return {
    image: makeImageTensor(image),
    rotation: makeInteger(rotation),
    min_face_size: makeFloat(graphOptions.minFaceSize),
    min_score: makeFloat(graphOptions.minScore),
    max_faces: makeInteger(graphOptions.maxFaces),
    any_rotation: makeInteger(graphOptions.anyRotation),
    input_boxes: new Tensor("float32", boxes, [boxes.length / 4, 4]),
    state: new Tensor(state ?? new Float32Array(1)),
    elapsed_seconds: makeFloat(elapsedSeconds),
    smooth: makeInteger(smooth),
  };
}

async function fetchModel(url: string): Promise<Uint8Array> {
  const response = await fetch(url);
  // A single-page app's server answers a request for a missing file with its page.
  if (!response.ok || response.headers.get("content-type")?.includes("text/html")) {
    throw new Error(`the server does not have it (status ${response.status})`);
  }
  return new Uint8Array(await response.arrayBuffer());
}

async function handleRequest(request: Request): Promise<Metadata | Outputs> {
  if ("image" in request) {
    const outputNames = session.outputNames.filter((name) => !CONSTANT_OUTPUTS.has(name));
    const outputs = await session.run(makeInputs(request), outputNames);
    return Object.fromEntries(Object.entries(outputs).map(([name, { data }]) => [name, data as Float32Array]));
  }
  const { model, options } = request;
  graphOptions = options;
  const contents = typeof model === "string" ? await fetchModel(model) : model;
  session = await InferenceSession.create(contents, { logSeverityLevel: 3 });
  if (!session.inputNames.includes("state")) throw new Error("it is not a facealign-app.onnx graph");
  const { metadata } = await session.run(makeInputs({ image: BLANK_IMAGE, rotation: 0 }));
  return JSON.parse(new TextDecoder().decode(metadata!.data as Uint8Array));
}

async function answerRequest(request: Request): Promise<void> {
  try {
    const result = await handleRequest(request);
    const imageBuffer = "image" in request && "data" in request.image ? request.image.data.buffer : undefined;
    postMessage({ result, imageBuffer } satisfies Response, { transfer: imageBuffer ? [imageBuffer] : [] });
  } catch (error) {
    postMessage({ error: describeError(error) } satisfies Response);
  }
}

addEventListener("message", ({ data }: MessageEvent<Request>) => {
  queue = queue.then(() => answerRequest(data));
});
