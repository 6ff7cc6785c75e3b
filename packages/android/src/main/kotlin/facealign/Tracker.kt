package facealign

private const val DEFAULT_FRAME_INTERVAL_SECONDS = 1.0 / 30

/**
 * Tracks the faces of one stream, and gives each a [Face.trackId].
 *
 * @param aligner Its model and its limits apply. Several trackers can share it.
 * @param smooth Smooth the points over time. False gives each frame's own measurement.
 */
class Tracker(private val aligner: Aligner, private val smooth: Boolean = true) {
    private var state = FloatArray(1) // its first value is the next track id
    private var previousTimestamp = Double.NaN

    /** The faces of this frame, the oldest track first. [timestamp] is in seconds. */
    @Synchronized
    fun update(frame: Frame, timestamp: Double? = null): List<Face> {
        require(timestamp?.isFinite() != false) { "timestamp must be finite, not $timestamp" }
        val now = timestamp ?: (previousTimestamp + DEFAULT_FRAME_INTERVAL_SECONDS)
        val elapsedSeconds = (now - previousTimestamp).toFloat() // the graph replaces NaN
        val outputs = aligner.runGraph(frame, state = state, elapsedSeconds = elapsedSeconds, smooth = smooth)
        state = outputs.getValue("next_state")
        previousTimestamp = now
        return readFaces(outputs, isTracked = true)
    }

    /** Removes every track. Their ids are not reused. */
    @Synchronized
    fun reset() {
        state = state.copyOf(1)
        previousTimestamp = Double.NaN
    }
}
