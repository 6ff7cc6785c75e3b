import { BaseAligner } from "./aligner.js";
import { type Face, readFaces } from "./face.js";
import { type ImageSource, takeSnapshot } from "./images.js";
import { rejectUnknownOptions, validateParameter, validateRotation } from "./validation.js";

const DEFAULT_FRAME_INTERVAL_SECONDS = 1 / 30;

export interface TrackerOptions {
  /** Smooth the points over time. False gives each frame's own measurement. */
  smooth?: boolean;
}

/** Tracks the faces of one stream, and gives each a `trackId`. */
export class Tracker {
  readonly #aligner: BaseAligner;
  readonly #smooth: boolean;
  /** The graph's state after the last call. Its first value is the next track id. */
  #state: Promise<Float32Array> = Promise.resolve(new Float32Array(1));
  #timestamp = NaN;

  /** The model and the limits of `aligner` apply. Several trackers can share it. */
  constructor(aligner: BaseAligner, { smooth = true, ...unknown }: TrackerOptions = {}) {
    validateParameter("aligner", aligner, aligner instanceof BaseAligner, "an Aligner");
    rejectUnknownOptions(unknown);
    this.#aligner = aligner;
    this.#smooth = smooth;
  }

  /**
   * The faces of this frame, the oldest track first. Calls take effect in their order.
   *
   * @param timestamp In seconds. Without it, frames are 1/30 s apart.
   */
  async update(frame: ImageSource, timestamp?: number, { rotation = 0 } = {}): Promise<Face[]> {
    validateParameter("timestamp", timestamp, timestamp === undefined || Number.isFinite(timestamp), "finite seconds");
    validateRotation(rotation);
    const now = timestamp ?? this.#timestamp + DEFAULT_FRAME_INTERVAL_SECONDS;
    const elapsedSeconds = now - this.#timestamp || 0;
    this.#timestamp = now;
    const previousState = this.#state;
    const outputs = Promise.all([takeSnapshot(frame), previousState]).then(([image, state]) =>
      this.#aligner.session.run({ image, rotation, state, elapsedSeconds, smooth: this.#smooth }),
    );
    this.#state = outputs.then(
      (values) => values.next_state!,
      () => previousState,
    );
    return readFaces(await outputs, this.#aligner.markup, true);
  }

  /** Removes every track. Their ids are not reused. */
  reset(): void {
    this.#state = this.#state.then((state) => state.slice(0, 1));
    this.#timestamp = NaN;
  }
}
