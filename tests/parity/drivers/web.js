// Runs a script on the web package. `test_web.py` builds it in a fresh Vite app.
import * as facealign from "facealign-sdk";

const parseOptional = (word) => (word === "-" ? undefined : Number(word));

/** Expands a plane to `ImageData`, which is always RGBA without padding. */
async function readFrame([name, ...numbers]) {
  const [width, height, channels, rowStride] = numbers.map(Number);
  const bytes = new Uint8Array(await (await fetch(name)).arrayBuffer());
  const image = new ImageData(width, height);
  for (let pixel = 0; pixel < width * height; pixel++) {
    const start = Math.floor(pixel / width) * rowStride + (pixel % width) * channels;
    for (let color = 0; color < 3; color++) image.data[4 * pixel + color] = bytes[start + (color % channels)];
    image.data[4 * pixel + 3] = 255;
  }
  return image;
}

const serializeFace = ({ pose, gaze, trackId, eyeOpenness, mouthOpenness, ...fields }) => ({
  ...fields,
  pose: pose && [pose.yaw, pose.pitch, pose.roll],
  matrix: pose && pose.matrix,
  gaze: gaze && [gaze.yaw, gaze.pitch],
  track_id: trackId,
  eye_openness: eyeOpenness,
  mouth_openness: mouthOpenness,
});

async function runScript(script) {
  const results = [];
  let aligner, tracker;
  for (const [command, ...words] of script.split("\n").map((line) => line.split(" "))) {
    const rotation = Number(words[5]);
    if (command === "aligner") {
      const model = words[0].endsWith(".onnx") ? new URL(words[0], location.href) : words[0];
      const [minScore, minFaceSize, maxFaces, anyRotation] = words.slice(1).map(parseOptional);
      aligner?.close();
      aligner = await facealign.Aligner.create({ model, minScore, minFaceSize, maxFaces, anyRotation: !!anyRotation });
    } else if (command === "tracker") {
      tracker = new facealign.Tracker(aligner, { smooth: words[0] === "1" });
    } else if (command === "reset") {
      tracker.reset();
    } else if (command === "update") {
      results.push(await tracker.update(await readFrame(words), parseOptional(words[6]), { rotation }));
    } else {
      const values = words.slice(6).map(Number);
      const boxes = Array.from({ length: values.length / 4 }, (_, index) => values.slice(4 * index, 4 * index + 4));
      results.push(await aligner.detect(await readFrame(words), { rotation, boxes: boxes.length ? boxes : undefined }));
    }
  }
  aligner.close();
  return results.map((faces) => JSON.stringify(faces.map(serializeFace))).join("\n");
}

Object.assign(globalThis, { facealign, runScript });
