package facealign

import ai.onnxruntime.OnnxJavaType
import ai.onnxruntime.OnnxTensor
import ai.onnxruntime.OrtEnvironment
import ai.onnxruntime.OrtException
import ai.onnxruntime.OrtLoggingLevel
import ai.onnxruntime.OrtSession
import java.nio.ByteBuffer
import java.nio.FloatBuffer
import java.util.concurrent.locks.ReentrantReadWriteLock
import kotlin.concurrent.read
import kotlin.concurrent.write
import kotlin.math.abs

private const val MIN_FACE_SIZE_LIMIT = 8
private const val MAX_COORDINATE_SUM = 1e7f // pixels
private const val MIN_BOX_SIDE = 0.01f // pixels
private val CONSTANT_OUTPUTS = setOf("metadata", "triangles")

private val environment: OrtEnvironment by lazy {
    // ONNX Runtime's official builds report usage over the network. Only Android has this class.
    runCatching {
        Class.forName("android.system.Os")
            .getMethod("setenv", String::class.java, String::class.java, Boolean::class.java)
            .invoke(null, "ORT_DISABLE_TELEMETRY", "1", false)
    }
    OrtEnvironment.getEnvironment().apply { setTelemetry(false) }
}

/** The contents of an exported `facealign-app.onnx`. */
class Model(internal val contents: ByteArray) {
    companion object {
        val DEFAULT: Model get() = readBundled("default")
        val FAST: Model get() = readBundled("fast")

        /** 478 points with depth. Unlike the others, its weights allow commercial use. */
        val MESH: Model get() = readBundled("mesh")

        private fun readBundled(name: String): Model {
            val path = "/facealign/models/$name.onnx"
            val stream = checkNotNull(Model::class.java.getResourceAsStream(path)) { "$path is missing" }
            return Model(stream.use { it.readBytes() })
        }
    }
}

/**
 * Finds faces and their landmarks. It can be shared between threads; create it off the main one.
 *
 * @param minFaceSize In pixels. Null is 24; less in a very small image, more in a very large one.
 * @param minScore Faces that score less are left out.
 * @param maxFaces Keep only this many of the largest faces.
 * @param anyRotation Also look for faces that are sideways or upside down, at four times the cost.
 */
class Aligner(
    model: Model = Model.DEFAULT,
    private val minFaceSize: Float? = null,
    private val minScore: Float = 0.5f,
    private val maxFaces: Int? = null,
    private val anyRotation: Boolean = false,
) : AutoCloseable {
    private val session: OrtSession
    private val lock = ReentrantReadWriteLock() // closing a running session would crash the process
    private var isClosed = false

    init {
        require(minFaceSize == null || minFaceSize.isFinite() && minFaceSize >= MIN_FACE_SIZE_LIMIT) {
            "minFaceSize must be at least $MIN_FACE_SIZE_LIMIT, not $minFaceSize"
        }
        require(minScore in 0f..1f) { "minScore must be from 0 to 1, not $minScore" }
        require(maxFaces == null || maxFaces > 0) { "maxFaces must be positive, not $maxFaces" }
        session = createSession(model)
    }

    /** Three landmark indices for each triangle of a mesh, counterclockwise; empty for another model. */
    val triangles: List<List<Int>> = if ("triangles" in session.outputNames) {
        val outputs = runGraph(Frame(ByteBuffer.allocate(1), 1, 1, 1), outputNames = setOf("triangles"))
        outputs.getValue("triangles").map(Float::toInt).chunked(3)
    } else {
        emptyList()
    }

    /** Every face, the largest first; or, with [boxes], one face for each. */
    fun detect(frame: Frame, boxes: List<Box>? = null): List<Face> {
        if (boxes?.isEmpty() == true) return emptyList()
        val coordinates = boxes.orEmpty().flatMap(::validateBox).toFloatArray()
        return readFaces(runGraph(frame, boxes = coordinates), isTracked = false)
    }

    override fun close() = lock.write {
        if (!isClosed) session.close()
        isClosed = true
    }

    internal fun runGraph(
        frame: Frame,
        boxes: FloatArray = FloatArray(0),
        state: FloatArray = FloatArray(1),
        elapsedSeconds: Float = 0f,
        smooth: Boolean = false,
        outputNames: Set<String>? = null,
    ): Map<String, FloatArray> = lock.read {
        check(!isClosed) { "the Aligner is closed" }
        fun makeInteger(value: Int) = OnnxTensor.createTensor(environment, value.toLong())
        fun makeFloats(values: FloatArray, vararg shape: Long) =
            OnnxTensor.createTensor(environment, FloatBuffer.wrap(values), shape)

        val shape = longArrayOf(frame.height.toLong(), frame.width.toLong(), frame.channels.toLong())
        val inputs = mapOf(
            "image" to OnnxTensor.createTensor(environment, frame.packRows(), shape, OnnxJavaType.UINT8),
            "rotation" to makeInteger(frame.rotation),
            "min_face_size" to makeFloats(floatArrayOf(minFaceSize ?: 0f)),
            "min_score" to makeFloats(floatArrayOf(minScore)),
            "max_faces" to makeInteger(maxFaces ?: 0),
            "any_rotation" to makeInteger(if (anyRotation) 1 else 0),
            "input_boxes" to makeFloats(boxes, boxes.size / 4L, 4),
            "state" to makeFloats(state, state.size.toLong()),
            "elapsed_seconds" to makeFloats(floatArrayOf(elapsedSeconds)),
            "smooth" to makeInteger(if (smooth) 1 else 0),
        )
        try {
            session.run(inputs, outputNames ?: (session.outputNames - CONSTANT_OUTPUTS)).use { outputs ->
                outputs.associate { (name, value) ->
                    val buffer = (value as OnnxTensor).floatBuffer
                    name to FloatArray(buffer.remaining()).also { buffer.get(it) }
                }
            }
        } finally {
            inputs.values.forEach(OnnxTensor::close)
        }
    }
}

private fun createSession(model: Model): OrtSession {
    val session = try {
        environment.run {
            OrtSession.SessionOptions().use { options ->
                options.setIntraOpNumThreads(1)
                options.setMemoryPatternOptimization(false) // a plan is cached for each image size
                options.setSessionLogLevel(OrtLoggingLevel.ORT_LOGGING_LEVEL_ERROR)
                createSession(model.contents, options)
            }
        }
    } catch (error: OrtException) {
        throw IllegalArgumentException("cannot load the model: ${error.message}", error)
    }
    if ("state" in session.inputNames) return session
    session.close()
    throw IllegalArgumentException("model is not a facealign-app.onnx graph")
}

/** Returns the coordinates of a box that is finite, has an area and is not normalized. */
private fun validateBox(box: Box): List<Float> {
    val coordinates = listOf(box.x1, box.y1, box.x2, box.y2)
    val isFinite = coordinates.map(::abs).sum() < MAX_COORDINATE_SUM
    val hasArea = minOf(box.x2 - box.x1, box.y2 - box.y1) >= MIN_BOX_SIDE
    require(isFinite && hasArea && coordinates.any { it !in 0f..1f }) {
        "each box must be x1, y1, x2, y2 in pixels, not $box"
    }
    return coordinates
}
