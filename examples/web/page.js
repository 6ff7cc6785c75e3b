// The page: a photo or the camera in, an annotated image out.
import { drawGlasses } from "./glasses.js";
import { MeshRenderer } from "./mesh-renderer.js";
import { makeImageTexture, paintTexture } from "./textures.js";

const MAX_IMAGE_SIDE = 2048; // pixels; larger photos are downscaled, since a phone's browser has little memory
const getElement = (id) => document.getElementById(id);
const view = getElement("view").getContext("2d");

/** Aborted when the next action starts, so that the last action wins. */
let currentAction = new AbortController();
let isCameraRequested = false;
/** Shows the last photo. It runs again when the filter changes, unless the camera is on. */
let sourceAction = showPrompt;
let displayed;
const sdkPromises = new Map(); // by model name

function showStatus(text, { isError = false, isBusy = false } = {}) {
  const status = getElement("status");
  if (status.textContent !== text) status.textContent = text; // a screen reader repeats each change
  status.classList.toggle("error", isError);
  getElement("progress").hidden = !isBusy;
}

/** Loads the library and each model once; after a failure, the next action tries again. */
function loadSdk(model) {
  if (sdkPromises.has(model)) return sdkPromises.get(model);
  const promise = import("facealign-sdk")
    .then(async (library) => ({ ...library, aligner: await library.Aligner.create({ model }) }))
    .catch((error) => {
      sdkPromises.delete(model);
      const advice = "Check the connection and reload; in a clone, run “npm install” and “npm run dev”.";
      throw new Error(`The model did not load. ${advice} (${error.message})`, { cause: error });
    })
    .then((sdk) => (model === "mesh" ? { ...sdk, renderer: createRenderer(sdk.aligner) } : sdk));
  sdkPromises.set(model, promise);
  return promise;
}

function createRenderer(aligner) {
  const renderer = new MeshRenderer(aligner.markup);
  renderer.setTexture(paintTexture(aligner));
  return renderer;
}

/** Cancels the previous action and runs `action(signal)`, which must stop once `signal` is aborted. */
async function runAction(action, { usesCamera = false } = {}) {
  currentAction.abort();
  currentAction = new AbortController();
  const { signal } = currentAction;
  isCameraRequested = usesCamera;
  getElement("camera").textContent = usesCamera ? "Stop the camera" : "Start the camera";
  getElement("speed").hidden = true;
  try {
    await action(signal);
  } catch (error) {
    if (!signal.aborted) runAction(() => showStatus(error.message, { isError: true }));
  }
}

async function waitForSdk(signal) {
  showStatus("Loading the model…", { isBusy: true });
  const sdk = await loadSdk(getElement("filter").checked ? "mesh" : "default");
  signal.throwIfAborted();
  return sdk;
}

function displayImage(next) {
  if (next !== displayed) displayed?.image.close();
  displayed = next;
  const { image, faces, isMirrored, draw, renderer } = next;
  Object.assign(view.canvas, { width: image.width, height: image.height });
  if (isMirrored) view.setTransform(-1, 0, 0, 1, image.width, 0);
  view.drawImage(image, 0, 0);
  renderer?.drawFaces(view, faces);
  if (getElement("glasses").checked) for (const face of faces) drawGlasses(view, face);
  if (getElement("points").checked) draw(view, faces, { gaze: getElement("gaze").checked });
}

const describeCount = ({ length }) => `${length} ${length === 1 ? "face" : "faces"}`;

async function decodePhoto(file) {
  const image = await createImageBitmap(file).catch((error) => {
    const isHeic = /\.hei[cf]$/i.test(file.name) || /hei[cf]/.test(file.type);
    const problem = isHeic ? "is a HEIC photo, which this browser cannot read" : "is not an image that this browser can read";
    throw new Error(`${file.name} ${problem}. Save it as JPEG or PNG.`, { cause: error });
  });
  const scale = MAX_IMAGE_SIDE / Math.max(image.width, image.height);
  if (scale >= 1) return image;
  const size = { resizeWidth: Math.ceil(scale * image.width), resizeHeight: Math.ceil(scale * image.height) };
  return createImageBitmap(image, { ...size, resizeQuality: "high" }).finally(() => image.close());
}

async function showPhoto(file, signal) {
  const { aligner, draw, renderer } = await waitForSdk(signal);
  showStatus(`Finding faces in ${file.name}…`, { isBusy: true });
  const image = await decodePhoto(file);
  signal.throwIfAborted();
  const startTime = performance.now();
  const faces = await aligner.detect(image);
  signal.throwIfAborted();
  showStatus(`${describeCount(faces)} in ${(performance.now() - startTime).toFixed(0)} ms`);
  displayImage({ image, faces, isMirrored: false, draw, renderer });
}

/** Resolves to a playing video, whose camera is released when `signal` is aborted. */
async function openCamera(signal) {
  if (!navigator.mediaDevices) throw new Error("The camera needs a page on https or localhost.");
  showStatus("Waiting for the camera…", { isBusy: true });
  const stream = await navigator.mediaDevices.getUserMedia({ video: { facingMode: "user" } }).catch((error) => {
    const refusal = "The camera was refused. Allow it in the browser's settings for this site.";
    throw new Error(error.name === "NotAllowedError" ? refusal : `No camera started: ${error.message}`);
  });
  const [track] = stream.getTracks();
  if (signal.aborted) track.stop();
  signal.throwIfAborted();
  signal.addEventListener("abort", () => track.stop());
  const message = "The camera stopped: it was disconnected, or its permission was withdrawn.";
  track.addEventListener("ended", () => runAction(() => showStatus(message, { isError: true })), { signal });
  const video = Object.assign(document.createElement("video"), { srcObject: stream, muted: true, playsInline: true });
  await video.play();
  return video;
}

async function showCamera(signal) {
  const { aligner, draw, renderer, Tracker } = await waitForSdk(signal);
  const tracker = new Tracker(aligner);
  const video = await openCamera(signal);
  const frameTimes = []; // those of the last second, in milliseconds
  for (;;) {
    const now = await new Promise((resolve) => video.requestVideoFrameCallback(resolve));
    const image = await createImageBitmap(video); // the video advances while the worker runs
    const faces = await tracker.update(image, now / 1000);
    signal.throwIfAborted();
    frameTimes.push(now);
    while (frameTimes[0] <= now - 1000) frameTimes.shift();
    showStatus(`Tracking ${describeCount(faces)}`);
    Object.assign(getElement("speed"), { hidden: false, textContent: `${frameTimes.length} frames a second` });
    displayImage({ image, faces, isMirrored: true, draw, renderer });
  }
}

async function showPrompt(signal) {
  await waitForSdk(signal);
  showStatus("Drop a photo here, or start the camera.");
}

function selectPhoto([file]) {
  if (!file) return;
  sourceAction = (signal) => showPhoto(file, signal);
  runAction(sourceAction);
}

/** Runs `prepare(signal)`, and then the camera or the last photo again. */
function restartSource(prepare) {
  const action = isCameraRequested ? showCamera : sourceAction;
  const runBoth = async (signal) => {
    await prepare?.(signal);
    await action(signal);
  };
  runAction(runBoth, { usesCamera: isCameraRequested });
}

function selectTexture([file]) {
  if (!file) return;
  restartSource(async (signal) => {
    const { aligner, renderer } = await waitForSdk(signal);
    const texture = await makeImageTexture(aligner, await decodePhoto(file));
    signal.throwIfAborted();
    renderer.setTexture(texture);
  });
}

for (const [buttonId, inputId, selectFiles] of [
  ["choose", "file", selectPhoto],
  ["choose-texture", "texture-file", selectTexture],
]) {
  getElement(buttonId).addEventListener("click", () => getElement(inputId).click());
  getElement(inputId).addEventListener("change", ({ target }) => {
    selectFiles(target.files);
    target.value = "";
  });
}
getElement("filter").addEventListener("change", ({ target: { checked } }) => {
  getElement("choose-texture").hidden = !checked;
  getElement("points").checked = !checked; // they would cover the texture
  restartSource();
});
getElement("camera").addEventListener("click", () => {
  if (isCameraRequested) runAction(() => showStatus("The camera is off."));
  else runAction(showCamera, { usesCamera: true });
});
for (const id of ["points", "gaze", "glasses"]) {
  getElement(id).addEventListener("change", () => displayed && displayImage(displayed));
}
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", (event) => {
  event.preventDefault();
  selectPhoto(event.dataTransfer.files);
});

runAction(showPrompt);
