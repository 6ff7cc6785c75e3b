import { FaceAlignError, describeError } from "./errors.js";
import { recycleBuffer } from "./images.js";
import type { GraphOptions, Metadata, Outputs, Request, Response, RunRequest } from "./protocol.js";

/** One graph in a worker of its own. */
export class Session {
  // Bundlers recognize this exact form, and emit the worker with its imports.
  readonly #worker = new Worker(new URL("./worker.js", import.meta.url), { type: "module" });
  readonly #pendingCallbacks: ((response: Response) => void)[] = [];
  #closeReason: string | undefined;

  constructor() {
    this.#worker.addEventListener("message", ({ data }) => this.#pendingCallbacks.shift()?.(data));
    this.#worker.addEventListener("messageerror", () => this.#pendingCallbacks.shift()?.({ error: "unreadable reply" }));
    this.#worker.addEventListener("error", ({ message }) => {
      this.close(`the worker failed: ${message ?? "its script could not be loaded"}`);
    });
  }

  async load(model: string | Uint8Array, options: GraphOptions): Promise<Metadata> {
    try {
      return await this.#sendRequest<Metadata>({ model, options }, []);
    } catch (error) {
      this.close();
      const name = typeof model === "string" ? model : `of ${model.length} bytes`;
      throw new FaceAlignError(`cannot load the model ${name}: ${describeError(error)}`);
    }
  }

  run(request: RunRequest): Promise<Outputs> {
    const { image } = request;
    return this.#sendRequest(request, [image instanceof ImageBitmap ? image : image.data.buffer]);
  }

  close(reason = "the Aligner is closed"): void {
    this.#closeReason ??= reason;
    this.#worker.terminate();
    for (const callback of this.#pendingCallbacks.splice(0)) callback({ error: reason });
  }

  async #sendRequest<Result>(request: Request, transfer: Transferable[]): Promise<Result> {
    if (this.#closeReason) throw new FaceAlignError(this.#closeReason);
    try {
      this.#worker.postMessage(request, transfer);
    } catch (error) {
      throw new FaceAlignError(`cannot read the image, which may need CORS: ${describeError(error)}`);
    }
    const response = await new Promise<Response>((resolve) => this.#pendingCallbacks.push(resolve));
    if ("error" in response) throw new FaceAlignError(response.error);
    if (response.imageBuffer) recycleBuffer(response.imageBuffer);
    return response.result as Result;
  }
}
