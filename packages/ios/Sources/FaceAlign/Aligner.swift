import Foundation
import OnnxRuntimeBindings

private let minFaceSizeLimit: Float = 8
private let maxCoordinateSum: Float = 1e7  // pixels
private let minBoxSide: Float = 0.01  // pixels

public enum Model: Sendable {
    case `default`
    case fast
    /// 478 points with depth. Unlike the others, its weights allow commercial use.
    case mesh
    /// An exported `facealign-app.onnx`.
    case file(URL)

    var url: URL? {
        switch self {
        case .default, .fast, .mesh:
            Bundle.module.url(forResource: "\(self)", withExtension: "onnx", subdirectory: "Models")
        case .file(let url): url
        }
    }
}

/// Finds faces and their landmarks. It can be shared between threads; create it off the main one.
public final class Aligner: @unchecked Sendable {  // ONNX Runtime allows concurrent runs
    /// Three landmark indices for each triangle of a mesh, counterclockwise; empty for another model.
    public private(set) var triangles: [SIMD3<Int>] = []
    private let session: ORTSession
    private let outputNames: Set<String>
    private let minFaceSize: Float
    private let minScore: Float
    private let maxFaces: Int
    private let anyRotation: Bool

    /// - Parameters:
    ///   - minFaceSize: In pixels. Nil is 24; less in a very small image, more in a very large one.
    ///   - minScore: Faces that score less are left out.
    ///   - maxFaces: Keep only this many of the largest faces.
    ///   - anyRotation: Also look for faces that are sideways or upside down, at four times the cost.
    public init(
        model: Model = .default, minFaceSize: Float? = nil, minScore: Float = 0.5,
        maxFaces: Int? = nil, anyRotation: Bool = false
    ) throws {
        if let minFaceSize {
            let isValid = minFaceSize.isFinite && minFaceSize >= minFaceSizeLimit
            try validateParameter("minFaceSize", minFaceSize, isValid, expected: "at least \(minFaceSizeLimit)")
        }
        try validateParameter("minScore", minScore, (0...1).contains(minScore), expected: "from 0 to 1")
        if let maxFaces { try validateParameter("maxFaces", maxFaces, maxFaces > 0, expected: "positive") }
        guard let url = model.url else { throw FaceAlignError("the bundled model \(model) is missing") }
        setenv("ORT_DISABLE_TELEMETRY", "1", 0)  // the official builds report usage over the network
        let options = try ORTSessionOptions()
        try options.setIntraOpNumThreads(1)
        session = try ORTSession(env: ORTEnv(loggingLevel: .error), modelPath: url.path, sessionOptions: options)
        let allOutputNames = Set(try session.outputNames())
        outputNames = allOutputNames.subtracting(["metadata", "triangles"])
        try validateParameter("model", url.path, outputNames.contains("next_state"), expected: "a facealign-app.onnx")
        self.minFaceSize = minFaceSize ?? 0
        self.minScore = minScore
        self.maxFaces = maxFaces ?? 0
        self.anyRotation = anyRotation
        if allOutputNames.contains("triangles") {
            let frame = try Data(count: 1).withUnsafeBytes { try Frame(bytes: $0, width: 1, height: 1, channels: 1) }
            let indices = try runGraph(frame, outputNames: ["triangles"])["triangles", default: []].map { Int($0) }
            triangles = stride(from: 0, to: indices.count, by: 3).map { SIMD3(indices[$0..<$0 + 3]) }
        }
    }

    /// Every face, the largest first; or, with `boxes`, one face for each.
    public func detect(_ frame: Frame, boxes: [Box]? = nil) throws -> [Face] {
        if boxes?.isEmpty == true { return [] }
        return readFaces(try runGraph(frame, boxes: (boxes ?? []).flatMap(validateBox)), isTracked: false)
    }

    func runGraph(
        _ frame: Frame, boxes: [Float] = [], state: [Float] = [0], elapsedSeconds: Float = 0, smooth: Bool = false,
        outputNames: Set<String>? = nil
    ) throws -> [String: [Float]] {
        func makeFloats(_ values: [Float], shape: [Int] = []) throws -> ORTValue {
            try makeTensor(values.withUnsafeBytes { Data($0) }, .float, shape)
        }
        func makeInteger(_ value: Int) throws -> ORTValue {
            try makeTensor(withUnsafeBytes(of: Int64(value)) { Data($0) }, .int64, [])
        }
        let inputs: [String: ORTValue] = try [
            "image": makeTensor(frame.pixels, .uInt8, [frame.height, frame.width, frame.channels]),
            "rotation": makeInteger(frame.rotation),
            "min_face_size": makeFloats([minFaceSize]),
            "min_score": makeFloats([minScore]),
            "max_faces": makeInteger(maxFaces),
            "any_rotation": makeInteger(anyRotation ? 1 : 0),
            "input_boxes": makeFloats(boxes + [0], shape: [boxes.count / 4, 4]),  // never a null pointer
            "state": makeFloats(state, shape: [state.count]),
            "elapsed_seconds": makeFloats([elapsedSeconds]),
            "smooth": makeInteger(smooth ? 1 : 0),
        ]
        let names = outputNames ?? self.outputNames
        return try session.run(withInputs: inputs, outputNames: names, runOptions: nil).mapValues(copyFloats)
    }
}

private func makeTensor(_ data: Data, _ type: ORTTensorElementDataType, _ shape: [Int]) throws -> ORTValue {
    try ORTValue(tensorData: NSMutableData(data: data), elementType: type, shape: shape.map { NSNumber(value: $0) })
}

/// `tensorData()` points into the value's memory without retaining it, so its bytes are copied.
private func copyFloats(_ value: ORTValue) throws -> [Float] {
    try withExtendedLifetime(value) {
        let count = try value.tensorTypeAndShapeInfo().shape.reduce(1) { $0 * $1.intValue }
        if count == 0 { return [] }
        let data = try value.tensorData()
        return withExtendedLifetime(data) {
            Array(UnsafeBufferPointer(start: data.bytes.assumingMemoryBound(to: Float.self), count: count))
        }
    }
}

/// Returns the coordinates of a box that is finite, has an area and is not normalized.
private func validateBox(_ box: Box) throws -> [Float] {
    let coordinates = [box.x1, box.y1, box.x2, box.y2]
    let isFinite = coordinates.reduce(0) { $0 + abs($1) } < maxCoordinateSum
    let hasArea = min(box.x2 - box.x1, box.y2 - box.y1) >= minBoxSide
    let isNormalized = coordinates.allSatisfy { (0...1).contains($0) }
    try validateParameter("each box", box, isFinite && hasArea && !isNormalized, expected: "in pixels, with an area")
    return coordinates
}
