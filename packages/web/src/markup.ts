import type { StoredMarkup } from "./protocol.js";

type Indices = readonly number[];

/** What each point means. Left and right are the subject's own. */
export interface Markup {
  readonly mirror: Indices;
  readonly regions: Readonly<Record<string, Indices>>;
  readonly curves: readonly Indices[];
  readonly fivePoints: readonly Indices[];
  /** The surface of a mesh, or empty. The corners run counterclockwise in the image of a frontal face. */
  readonly triangles: readonly Indices[];
  /** For each of iBUG's 68 points, the point that represents it. It may be empty. */
  readonly ibug68: Indices;
  /** @internal The markup of `Face.toIbug68()`, or null if this one is iBUG's. */
  readonly ibug68Markup: Markup | null;
}

/** @internal `storedIbug68` is iBUG's markup, or null if that is `stored` itself. */
export function parseMarkup(stored: StoredMarkup, storedIbug68: StoredMarkup | null): Markup {
  const { mirror, regions = {}, curves = [], five_points: fivePoints = [], triangles = [], ibug68 = [] } = stored;
  const ibug68Markup = storedIbug68 && parseMarkup(storedIbug68, null);
  return { mirror, regions, curves, fivePoints, triangles, ibug68, ibug68Markup };
}
