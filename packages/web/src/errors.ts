/** A bad option, an unreadable image, or a model that could not be loaded. */
export class FaceAlignError extends Error {
  override name = "FaceAlignError";
}

export function describeError(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
