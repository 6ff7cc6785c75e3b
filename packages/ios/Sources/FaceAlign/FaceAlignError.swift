import Foundation

/// A bad option, a malformed frame, or a model that could not be loaded.
public struct FaceAlignError: LocalizedError, Sendable {
    public let errorDescription: String?

    init(_ message: String) {
        errorDescription = message
    }
}

func validateParameter(_ name: String, _ value: Any, _ isValid: Bool, expected: String) throws {
    if !isValid { throw FaceAlignError("\(name) must be \(expected), not \(value)") }
}
