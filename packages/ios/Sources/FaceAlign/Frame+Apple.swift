// The only file that uses Apple's frameworks. The rest of the package also compiles on Linux.
#if canImport(CoreVideo)
import CoreGraphics
import CoreVideo
import Foundation

extension Frame {
    /// Copies a camera buffer: all of `32BGRA`, or the Y plane of 8-bit bi-planar YUV.
    public init(pixelBuffer: CVPixelBuffer, rotation: Int = 0) throws {
        let format = CVPixelBufferGetPixelFormatType(pixelBuffer)
        let isPlanar = format == kCVPixelFormatType_420YpCbCr8BiPlanarFullRange
            || format == kCVPixelFormatType_420YpCbCr8BiPlanarVideoRange
        let isSupported = isPlanar || format == kCVPixelFormatType_32BGRA
        try validateParameter("pixelBuffer's format", format, isSupported, expected: "32BGRA, 420f or 420v")
        CVPixelBufferLockBaseAddress(pixelBuffer, .readOnly)
        defer { CVPixelBufferUnlockBaseAddress(pixelBuffer, .readOnly) }
        let address = isPlanar ? CVPixelBufferGetBaseAddressOfPlane(pixelBuffer, 0) : CVPixelBufferGetBaseAddress(pixelBuffer)
        let stride = isPlanar ? CVPixelBufferGetBytesPerRowOfPlane(pixelBuffer, 0) : CVPixelBufferGetBytesPerRow(pixelBuffer)
        let height = CVPixelBufferGetHeight(pixelBuffer)
        try self.init(
            bytes: UnsafeRawBufferPointer(start: address, count: address == nil ? 0 : stride * height),
            width: CVPixelBufferGetWidth(pixelBuffer), height: height, channels: isPlanar ? 1 : 4,
            rowStride: stride, rotation: rotation
        )
    }

    /// Copies an image. A `UIImage`'s orientation is not part of its `cgImage`: give it as `rotation`.
    public init(cgImage: CGImage, rotation: Int = 0) throws {
        let context = CGContext(
            data: nil, width: cgImage.width, height: cgImage.height, bitsPerComponent: 8, bytesPerRow: 0,
            space: CGColorSpaceCreateDeviceRGB(), bitmapInfo: CGImageAlphaInfo.noneSkipLast.rawValue
        )
        guard let context else {
            throw FaceAlignError("cannot allocate an image of \(cgImage.width) x \(cgImage.height) pixels")
        }
        context.draw(cgImage, in: CGRect(x: 0, y: 0, width: cgImage.width, height: cgImage.height))
        defer { withExtendedLifetime(context) {} }  // it owns the bytes
        try self.init(
            bytes: UnsafeRawBufferPointer(start: context.data, count: context.bytesPerRow * context.height),
            width: context.width, height: context.height, channels: 4,
            rowStride: context.bytesPerRow, rotation: rotation
        )
    }
}
#endif
