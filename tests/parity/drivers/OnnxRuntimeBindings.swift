// A test double of ONNX Runtime's Objective-C binding, which builds only on Apple's systems.
// It has the signatures that Swift imports from the headers of version 1.24.2. A run is a line of
// JSON on stdout, which `test_ios.py` answers on stdin with the real ONNX Runtime's outputs.
import Foundation

public enum ORTLoggingLevel { case error }
public enum ORTTensorElementDataType: String, Codable { case float = "float32", uInt8 = "uint8", int64 }
public final class ORTRunOptions {}

public final class ORTEnv {
    public init(loggingLevel: ORTLoggingLevel) throws {}
}

public final class ORTSessionOptions {
    public init() throws {}
    public func setIntraOpNumThreads(_ intraOpNumThreads: Int32) throws {}
}

public struct ORTTensorTypeAndShapeInfo {
    public let shape: [NSNumber]
}

public final class ORTValue: Codable {
    let data: Data
    let dtype: ORTTensorElementDataType
    let shape: [Int]

    public init(tensorData: NSMutableData, elementType: ORTTensorElementDataType, shape: [NSNumber]) throws {
        data = tensorData as Data
        dtype = elementType
        self.shape = shape.map(\.intValue)
    }

    public func tensorData() throws -> NSMutableData { NSMutableData(data: data) }

    public func tensorTypeAndShapeInfo() throws -> ORTTensorTypeAndShapeInfo {
        ORTTensorTypeAndShapeInfo(shape: shape.map { NSNumber(value: $0) })
    }
}

public final class ORTSession {
    private struct Request: Encodable {
        let model: String
        var inputs: [String: ORTValue]?
        var outputNames: Set<String>?
    }

    private let modelPath: String

    public init(env: ORTEnv, modelPath: String, sessionOptions: ORTSessionOptions?) throws {
        self.modelPath = modelPath
    }

    public func outputNames() throws -> [String] { try sendRequest(Request(model: modelPath)) }

    public func run(
        withInputs inputs: [String: ORTValue], outputNames: Set<String>, runOptions: ORTRunOptions?
    ) throws -> [String: ORTValue] {
        try sendRequest(Request(model: modelPath, inputs: inputs, outputNames: outputNames))
    }

    private func sendRequest<Response: Decodable>(_ request: Request) throws -> Response {
        print(String(decoding: try JSONEncoder().encode(request), as: UTF8.self))
        fflush(nil)
        return try JSONDecoder().decode(Response.self, from: Data(readLine()!.utf8))
    }
}
