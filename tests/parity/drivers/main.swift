// Runs `script.txt` on the Swift package.
import FaceAlign
import Foundation

func readFrame(_ words: [String]) throws -> Frame {
    let numbers = words[1..<6].map { Int($0)! }
    return try Data(contentsOf: URL(fileURLWithPath: words[0])).withUnsafeBytes {
        try Frame(
            bytes: $0, width: numbers[0], height: numbers[1], channels: numbers[2],
            rowStride: numbers[3], rotation: numbers[4]
        )
    }
}

func serializeFace(_ face: Face) -> String {
    let fields: [String: Any?] = [
        "landmarks": face.landmarks.map { [$0.x, $0.y] },
        "box": [face.box.x1, face.box.y1, face.box.x2, face.box.y2],
        "score": face.score,
        "confidence": face.confidence,
        "visible": face.visible,
        "pose": face.pose.map { [$0.yaw, $0.pitch, $0.roll] },
        "matrix": face.pose?.matrix,
        "track_id": face.trackId,
        "depth": face.depth,
        "irises": face.irises?.map { [$0.x, $0.y] },
        "gaze": face.gaze.map { [$0.yaw, $0.pitch] },
        "eye_openness": face.eyeOpenness,
        "mouth_openness": face.mouthOpenness,
    ]
    return "{" + fields.map { "\"\($0)\": \($1 ?? "null")" }.joined(separator: ", ") + "}"
}

func printFaces(_ faces: [Face]) {
    print("[" + faces.map(serializeFace).joined(separator: ", ") + "]")
}

var aligner: Aligner!
var tracker: Tracker!
for line in try String(contentsOfFile: "script.txt", encoding: .utf8).split(separator: "\n") {
    let words = line.split(separator: " ").dropFirst().map(String.init)
    do {
        switch line.prefix(while: { $0 != " " }) {
        case "aligner":
            let bundledModels: [String: Model] = ["default": .default, "fast": .fast, "mesh": .mesh]
            aligner = try Aligner(
                model: bundledModels[words[0]] ?? .file(URL(fileURLWithPath: words[0])),
                minFaceSize: Float(words[2]), minScore: Float(words[1])!, maxFaces: Int(words[3]),
                anyRotation: words[4] == "1"
            )
        case "tracker": tracker = Tracker(aligner, smooth: words[0] == "1")
        case "triangles": print(aligner.triangles.map { [$0.x, $0.y, $0.z] })
        case "reset": tracker.reset()
        case "update": printFaces(try tracker.update(readFrame(words), timestamp: Double(words[6])))
        default:
            let values = words[6...].map { Float($0)! }
            let boxes = stride(from: 0, to: values.count, by: 4).map {
                Box(x1: values[$0], y1: values[$0 + 1], x2: values[$0 + 2], y2: values[$0 + 3])
            }
            printFaces(try aligner.detect(readFrame(words), boxes: boxes.isEmpty ? nil : boxes))
        }
    } catch let error as FaceAlignError {
        print(error.localizedDescription)
    }
}
