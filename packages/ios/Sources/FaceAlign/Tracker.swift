private let defaultFrameIntervalSeconds = 1.0 / 30

/// Tracks the faces of one stream, and gives each a `trackId`. Use it from one thread at a time.
public final class Tracker {
    private let aligner: Aligner
    private let smooth: Bool
    private var state: [Float] = [0]  // its first value is the next track id
    private var previousTimestamp = Double.nan

    /// - Parameters:
    ///   - aligner: Its model and its limits apply. Several trackers can share it.
    ///   - smooth: Smooth the points over time. False gives each frame's own measurement.
    public init(_ aligner: Aligner, smooth: Bool = true) {
        self.aligner = aligner
        self.smooth = smooth
    }

    /// The faces of this frame, the oldest track first. `timestamp` is in seconds.
    public func update(_ frame: Frame, timestamp: Double? = nil) throws -> [Face] {
        if let timestamp { try validateParameter("timestamp", timestamp, timestamp.isFinite, expected: "finite") }
        let now = timestamp ?? previousTimestamp + defaultFrameIntervalSeconds
        let elapsedSeconds = Float(now - previousTimestamp)  // the graph replaces NaN
        let outputs = try aligner.runGraph(frame, state: state, elapsedSeconds: elapsedSeconds, smooth: smooth)
        state = outputs["next_state"]!
        previousTimestamp = now
        return readFaces(outputs, isTracked: true)
    }

    /// Removes every track. Their ids are not reused.
    public func reset() {
        state = [state[0]]
        previousTimestamp = .nan
    }
}
