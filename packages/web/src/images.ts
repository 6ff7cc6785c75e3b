import { FaceAlignError, describeError } from "./errors.js";

/** An image, video or canvas element, `ImageData`, `ImageBitmap`, `OffscreenCanvas`, `VideoFrame` or `Blob`. */
export type ImageSource = ImageBitmapSource;

/** A copy that can be transferred to the worker: RGBA bytes, or a bitmap that the worker reads. */
export type Snapshot = ImageBitmap | { data: Uint8ClampedArray<ArrayBuffer>; width: number; height: number };

const MAX_SPARE_BUFFER_BYTES = 3840 * 2160 * 4;
/** The last snapshot's bytes, back from the worker. Filling a new buffer takes ten times as long. */
let spareBuffer: ArrayBuffer | undefined;

export function recycleBuffer(buffer: ArrayBuffer): void {
  if (buffer.byteLength <= MAX_SPARE_BUFFER_BYTES) spareBuffer = buffer;
}

function acquireBytes(length: number): Uint8ClampedArray<ArrayBuffer> {
  const buffer = spareBuffer?.byteLength === length ? spareBuffer : new ArrayBuffer(length);
  spareBuffer = undefined;
  return new Uint8ClampedArray(buffer);
}

/**
 * Reads and closes `frame`. `copyTo` is several times faster than a bitmap, but it neither rotates nor scales. A
 * browser that does not report a frame's orientation gets the bitmap.
 */
async function readVideoFrame(frame: VideoFrame & { rotation?: number; flip?: boolean }): Promise<Snapshot> {
  try {
    const { displayWidth: width, displayHeight: height, visibleRect } = frame;
    const isUnscaled = visibleRect?.width === width && visibleRect.height === height;
    if (!(frame.format && isUnscaled && frame.rotation === 0 && frame.flip === false)) return await createImageBitmap(frame);
    const data = acquireBytes(4 * width * height);
    await frame.copyTo(data, { format: "RGBA" });
    return { data, width, height };
  } finally {
    frame.close();
  }
}

/** Copies `image` as it is now, so that the caller may reuse or close it at once. */
export async function takeSnapshot(image: ImageSource): Promise<Snapshot> {
  try {
    if (image instanceof ImageData && image.data instanceof Uint8ClampedArray) {
      const data = acquireBytes(image.data.length);
      data.set(image.data);
      return { data, width: image.width, height: image.height };
    }
    if (globalThis.VideoFrame) {
      const isVideo = globalThis.HTMLVideoElement && image instanceof HTMLVideoElement;
      if (isVideo || image instanceof VideoFrame) return await readVideoFrame(new VideoFrame(image as CanvasImageSource));
    }
    if (globalThis.HTMLImageElement && image instanceof HTMLImageElement && !image.complete) await image.decode();
    return await createImageBitmap(image);
  } catch (error) {
    throw new FaceAlignError(`cannot read the image ${String(image)}: ${describeError(error)}`, { cause: error });
  }
}
