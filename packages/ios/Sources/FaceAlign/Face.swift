/// Pixels of the upright image; (0, 0) is the center of the top-left pixel.
public typealias Point = SIMD2<Float>

public struct Box: Sendable, Equatable {
    public let x1, y1, x2, y2: Float

    public init(x1: Float, y1: Float, x2: Float, y2: Float) {
        self.x1 = x1
        self.y1 = y1
        self.x2 = x2
        self.y2 = y2
    }
}

/// Degrees: positive when the face turns to the image's left, looks up and leans clockwise.
public struct Pose: Sendable, Equatable {
    public let yaw, pitch, roll: Float
    /// 4x4, row by row: weak perspective, from the head's frame to image pixels.
    public let matrix: [Float]
}

/// Degrees in the camera's frame, with the signs of `Pose`.
public struct Gaze: Sendable, Equatable {
    public let yaw, pitch: Float
}

/// One face, with the fields of the Python `Face`. What the model cannot give is nil.
public struct Face: Sendable, Equatable {
    public let landmarks: [Point]
    public let box: Box
    public let score: Float?
    public let confidence: [Float]?
    public let visible: [Bool]?
    public let pose: Pose?
    public let trackId: Int?
    public let depth: [Float]?
    public let irises: [Point]?
    public let gaze: Gaze?
    public let eyeOpenness: [Float]?
    public let mouthOpenness: Float?

    /// The geometric mean of the box's sides.
    public var size: Float { ((box.x2 - box.x1) * (box.y2 - box.y1)).squareRoot() }
}

func readFaces(_ outputs: [String: [Float]], isTracked: Bool) -> [Face] {
    let scores = outputs["scores"] ?? []
    return scores.indices.map { index in
        func readField(_ name: String) -> [Float]? {
            guard let values = outputs[name] else { return nil }
            let width = values.count / scores.count
            return Array(values[index * width..<(index + 1) * width])
        }
        func readPoints(_ name: String) -> [Point]? {
            guard let values = readField(name) else { return nil }
            return stride(from: 0, to: values.count, by: 2).map { Point(values[$0], values[$0 + 1]) }
        }
        let box = readField("boxes")!
        return Face(
            landmarks: readPoints("landmarks")!,
            box: Box(x1: box[0], y1: box[1], x2: box[2], y2: box[3]),
            score: scores[index].isNaN ? nil : scores[index],
            confidence: readField("confidence"),
            visible: readField("visible")?.map { $0 > 0 },
            pose: readField("pose").map { Pose(yaw: $0[0], pitch: $0[1], roll: $0[2], matrix: readField("pose_matrix")!) },
            trackId: isTracked ? Int(readField("track_ids")![0]) : nil,
            depth: readField("depth"),
            irises: readPoints("irises"),
            gaze: readField("gaze").map { Gaze(yaw: $0[0], pitch: $0[1]) },
            eyeOpenness: readField("eye_openness"),
            mouthOpenness: readField("mouth_openness")?[0]
        )
    }
}
