// The only file that uses Android's types. The rest of the library runs on any JVM.
package facealign.android

import android.graphics.Bitmap
import android.media.Image
import facealign.Aligner
import facealign.Face
import facealign.Frame
import facealign.Tracker
import java.nio.ByteBuffer

/** Copies the bitmap's pixels. [rotation] is the clockwise degrees that make it upright. */
fun Bitmap.toFrame(rotation: Int = 0): Frame {
    val rgba = if (config == Bitmap.Config.ARGB_8888) this else copy(Bitmap.Config.ARGB_8888, false)
    val buffer = ByteBuffer.allocateDirect(rgba.byteCount)
    rgba.copyPixelsToBuffer(buffer)
    buffer.rewind()
    return Frame(buffer, width, height, 4, rgba.rowBytes, rotation)
}

/** Wraps the first plane of a camera image: the Y of `YUV_420_888`, or all of `RGBA_8888`. */
fun Image.toFrame(rotation: Int = 0): Frame =
    planes[0].let { Frame(it.buffer, width, height, it.pixelStride, it.rowStride, rotation) }

fun Aligner.detect(bitmap: Bitmap): List<Face> = detect(bitmap.toFrame())

fun Tracker.update(bitmap: Bitmap, timestamp: Double? = null): List<Face> =
    update(bitmap.toFrame(), timestamp)
