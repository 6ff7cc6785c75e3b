// Runs `script.txt` on the Kotlin library.
import facealign.Aligner
import facealign.Box
import facealign.Face
import facealign.Frame
import facealign.Model
import facealign.Point
import facealign.Tracker
import java.io.File
import java.nio.ByteBuffer

fun loadModel(name: String) = when (name) {
    "default" -> Model.DEFAULT
    "fast" -> Model.FAST
    "mesh" -> Model.MESH
    else -> Model(File(name).readBytes())
}

/** Like a camera's plane, the buffer is direct and its last row has no padding. */
fun readFrame(words: List<String>): Frame {
    val bytes = File(words[0]).readBytes()
    val buffer = ByteBuffer.allocateDirect(bytes.size).put(bytes).rewind()
    val (width, height, channels, rowStride, rotation) = words.subList(1, 6).map(String::toInt)
    return Frame(buffer, width, height, channels, rowStride, rotation)
}

fun serializePoints(points: List<Point>?) = points?.map { listOf(it.x, it.y) }

fun serializeFace(face: Face) = mapOf(
    "landmarks" to serializePoints(face.landmarks),
    "box" to face.box.run { listOf(x1, y1, x2, y2) },
    "score" to face.score,
    "confidence" to face.confidence,
    "visible" to face.visible,
    "pose" to face.pose?.run { listOf(yaw, pitch, roll) },
    "matrix" to face.pose?.matrix,
    "track_id" to face.trackId,
    "depth" to face.depth,
    "irises" to serializePoints(face.irises),
    "gaze" to face.gaze?.run { listOf(yaw, pitch) },
    "eye_openness" to face.eyeOpenness,
    "mouth_openness" to face.mouthOpenness,
).entries.joinToString(prefix = "{", postfix = "}") { (name, value) -> "\"$name\": $value" }

fun main() {
    var aligner: Aligner? = null
    lateinit var tracker: Tracker
    for (line in File("script.txt").readLines()) {
        val words = line.split(" ").drop(1)
        try {
            when (line.substringBefore(" ")) {
                "aligner" -> {
                    val (model, minScore, minFaceSize, maxFaces, anyRotation) = words
                    val previous = aligner
                    aligner = Aligner(
                        loadModel(model), minFaceSize.toFloatOrNull(), minScore.toFloat(),
                        maxFaces.toIntOrNull(), anyRotation == "1",
                    )
                    previous?.close()
                }
                "tracker" -> tracker = Tracker(aligner!!, words[0] == "1")
                "triangles" -> println(aligner!!.triangles)
                "reset" -> tracker.reset()
                "update" -> println(tracker.update(readFrame(words), words[6].toDoubleOrNull()).map(::serializeFace))
                "detect" -> {
                    val boxes = words.drop(6).map(String::toFloat).chunked(4) { (x1, y1, x2, y2) -> Box(x1, y1, x2, y2) }
                    println(aligner!!.detect(readFrame(words), boxes.ifEmpty { null }).map(::serializeFace))
                }
            }
        } catch (error: IllegalArgumentException) {
            println(error.message)
        }
    }
}
