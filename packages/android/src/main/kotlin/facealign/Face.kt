package facealign

import kotlin.math.sqrt

/** Pixels of the upright image; (0, 0) is the center of the top-left pixel. */
data class Point(val x: Float, val y: Float)

data class Box(val x1: Float, val y1: Float, val x2: Float, val y2: Float)

/**
 * Degrees: positive when the face turns to the image's left, looks up and leans clockwise.
 *
 * @property matrix 4x4, row by row: weak perspective, from the head's frame to image pixels.
 */
data class Pose(val yaw: Float, val pitch: Float, val roll: Float, val matrix: List<Float>)

/** Degrees in the camera's frame, with the signs of [Pose]. */
data class Gaze(val yaw: Float, val pitch: Float)

/** One face, with the fields of the Python `Face`. What the model cannot give is null. */
data class Face(
    val landmarks: List<Point>,
    val box: Box,
    val score: Float?,
    val confidence: List<Float>?,
    val visible: List<Boolean>?,
    val pose: Pose?,
    val trackId: Int?,
    val depth: List<Float>?,
    val irises: List<Point>?,
    val gaze: Gaze?,
    val eyeOpenness: List<Float>?,
    val mouthOpenness: Float?,
) {
    /** The geometric mean of the box's sides. */
    val size: Float
        get() = sqrt((box.x2 - box.x1) * (box.y2 - box.y1))
}

internal fun readFaces(outputs: Map<String, FloatArray>, isTracked: Boolean): List<Face> {
    val scores = outputs.getValue("scores")
    return scores.mapIndexed { index, score ->
        fun readField(name: String): List<Float>? = outputs[name]?.let { values ->
            val width = values.size / scores.size
            values.slice(index * width until (index + 1) * width)
        }

        fun readPoints(name: String) = readField(name)?.chunked(2) { (x, y) -> Point(x, y) }
        Face(
            landmarks = readPoints("landmarks")!!,
            box = readField("boxes")!!.let { (x1, y1, x2, y2) -> Box(x1, y1, x2, y2) },
            score = score.takeUnless { it.isNaN() },
            confidence = readField("confidence"),
            visible = readField("visible")?.map { it > 0 },
            pose = readField("pose")?.let { (yaw, pitch, roll) ->
                Pose(yaw, pitch, roll, readField("pose_matrix")!!)
            },
            trackId = if (isTracked) outputs.getValue("track_ids")[index].toInt() else null,
            depth = readField("depth"),
            irises = readPoints("irises"),
            gaze = readField("gaze")?.let { (yaw, pitch) -> Gaze(yaw, pitch) },
            eyeOpenness = readField("eye_openness"),
            mouthOpenness = readField("mouth_openness")?.single(),
        )
    }
}
