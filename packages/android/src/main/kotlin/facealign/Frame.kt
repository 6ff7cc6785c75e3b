package facealign

import java.nio.ByteBuffer

/**
 * One plane of 8-bit pixels, from the position of [buffer]. The buffer is not changed.
 *
 * @property channels 1 for gray or a Y plane, 3 for RGB or BGR, 4 for RGBA or BGRA.
 * @property rowStride Bytes from one row to the next. The last row needs no padding.
 * @property rotation Clockwise degrees that make the frame upright. Results are in upright pixels.
 */
class Frame(
    val buffer: ByteBuffer,
    val width: Int,
    val height: Int,
    val channels: Int,
    val rowStride: Int = width * channels,
    val rotation: Int = 0,
) {
    init {
        require(width > 0 && height > 0) { "width and height must be positive, not $width and $height" }
        require(channels in setOf(1, 3, 4)) { "channels must be 1, 3 or 4, not $channels" }
        require(rotation % 90 == 0) { "rotation must be a multiple of 90, not $rotation" }
        val rowLength = width.toLong() * channels
        require(rowStride >= rowLength) { "rowStride must be at least $rowLength, not $rowStride" }
        val byteCount = (height - 1L) * rowStride + rowLength
        require(buffer.remaining() >= byteCount) {
            "buffer must have $byteCount bytes remaining, not ${buffer.remaining()}"
        }
    }

    /** Returns the rows without padding. A plane that has none is not copied. */
    internal fun packRows(): ByteBuffer {
        val rowLength = width * channels
        val source = buffer.slice()
        if (rowStride == rowLength) return source.apply { limit(height * rowLength) }.slice()
        val packed = ByteBuffer.allocateDirect(height * rowLength)
        for (row in 0 until height) {
            source.limit(row * rowStride + rowLength)
            source.position(row * rowStride)
            packed.put(source)
        }
        return packed.apply { rewind() }
    }
}
