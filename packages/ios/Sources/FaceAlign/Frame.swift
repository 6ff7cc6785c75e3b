import Foundation

/// A copy of one plane of 8-bit pixels. Results are in pixels of the upright frame.
public struct Frame: Sendable {
    public let width: Int
    public let height: Int
    public let channels: Int
    public let rotation: Int
    /// The rows, without padding.
    let pixels: Data

    /// - Parameters:
    ///   - channels: 1 for gray or a Y plane, 3 for RGB or BGR, 4 for RGBA or BGRA.
    ///   - rowStride: Bytes from one row to the next. The last row needs no padding.
    ///   - rotation: Clockwise degrees that make the frame upright.
    public init(
        bytes: UnsafeRawBufferPointer, width: Int, height: Int, channels: Int,
        rowStride: Int? = nil, rotation: Int = 0
    ) throws {
        let sideRange = 1...Int(Int32.max)
        try validateParameter("width", width, sideRange ~= width, expected: "positive")
        try validateParameter("height", height, sideRange ~= height, expected: "positive")
        try validateParameter("channels", channels, [1, 3, 4].contains(channels), expected: "1, 3 or 4")
        try validateParameter("rotation", rotation, rotation % 90 == 0, expected: "a multiple of 90")
        let rowLength = width * channels
        let stride = rowStride ?? rowLength
        let isStrideValid = stride >= rowLength && sideRange ~= stride
        try validateParameter("rowStride", stride, isStrideValid, expected: "at least \(rowLength)")
        let byteCount = (height - 1) * stride + rowLength
        try validateParameter("bytes.count", bytes.count, bytes.count >= byteCount, expected: "at least \(byteCount)")
        var pixels = Data(capacity: height * rowLength)
        for row in 0..<height {
            pixels.append(bytes.baseAddress!.assumingMemoryBound(to: UInt8.self) + row * stride, count: rowLength)
        }
        self.width = width
        self.height = height
        self.channels = channels
        self.rotation = rotation
        self.pixels = pixels
    }
}
