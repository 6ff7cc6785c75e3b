// Draws a texture on each face's mesh, with WebGL.

const VERTEX_SHADER = `#version 300 es
layout(location = 0) in vec3 position; // x and y in image pixels; z in face sizes behind the face's mean
layout(location = 1) in vec3 surface; // the texture's u and v, and the opacity
uniform vec2 imageSize;
out vec3 interpolated;
void main() {
  gl_Position = vec4(((position.xy + 0.5) / imageSize * 2.0 - 1.0) * vec2(1, -1), position.z / 4.0, 1);
  interpolated = surface;
}`;

const FRAGMENT_SHADER = `#version 300 es
precision mediump float;
uniform sampler2D image;
in vec3 interpolated;
out vec4 color;
void main() {
  color = texture(image, interpolated.xy) * interpolated.z;
}`;

export class MeshRenderer {
  #gl = new OffscreenCanvas(1, 1).getContext("webgl2");
  #program;
  #positionBuffer;
  #surfaceBuffer;
  #markup;

  /** `markup` gives the triangles, and the `face_oval` at which the texture fades out. */
  constructor(markup) {
    const gl = this.#gl;
    if (!gl) throw new Error("The face filter needs WebGL 2, which this browser does not offer.");
    this.#markup = markup;
    this.#program = createProgram(gl);
    this.#positionBuffer = createAttributeBuffer(gl, 0);
    this.#surfaceBuffer = createAttributeBuffer(gl, 1);
    gl.bindBuffer(gl.ELEMENT_ARRAY_BUFFER, gl.createBuffer());
    gl.bufferData(gl.ELEMENT_ARRAY_BUFFER, new Uint16Array(markup.triangles.flat()), gl.STATIC_DRAW);
    gl.bindTexture(gl.TEXTURE_2D, gl.createTexture());
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_WRAP_S, gl.CLAMP_TO_EDGE);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_WRAP_T, gl.CLAMP_TO_EDGE);
    gl.pixelStorei(gl.UNPACK_PREMULTIPLY_ALPHA_WEBGL, true);
    // On a turned head, the far cheek faces away, and the nose hides a part of it.
    gl.enable(gl.CULL_FACE);
    gl.enable(gl.DEPTH_TEST);
  }

  /** `points` has each landmark's [x, y] in pixels of `image`. */
  setTexture({ image, points }) {
    const gl = this.#gl;
    gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA, gl.RGBA, gl.UNSIGNED_BYTE, image);
    gl.generateMipmap(gl.TEXTURE_2D);
    const outline = new Set(this.#markup.regions.face_oval);
    const toSurface = ([x, y], index) => [(x + 0.5) / image.width, (y + 0.5) / image.height, outline.has(index) ? 0 : 1];
    uploadVertices(gl, this.#surfaceBuffer, points.flatMap(toSurface));
  }

  /** Draws over the image that the 2D `context` shows at its full size. */
  drawFaces(context, faces) {
    const gl = this.#gl;
    const { width, height } = context.canvas;
    if (gl.canvas.width !== width || gl.canvas.height !== height) Object.assign(gl.canvas, { width, height });
    gl.viewport(0, 0, width, height);
    gl.uniform2f(gl.getUniformLocation(this.#program, "imageSize"), width, height);
    gl.clear(gl.COLOR_BUFFER_BIT);
    // Depth is relative to each face, so a larger face is taken to be in front.
    for (const { landmarks, depth, size } of faces.toSorted((first, second) => first.size - second.size)) {
      gl.clear(gl.DEPTH_BUFFER_BIT);
      uploadVertices(gl, this.#positionBuffer, landmarks.flatMap(([x, y], index) => [x, y, depth[index] / size]));
      gl.drawElements(gl.TRIANGLES, 3 * this.#markup.triangles.length, gl.UNSIGNED_SHORT, 0);
    }
    context.drawImage(gl.canvas, 0, 0);
  }
}

function createProgram(gl) {
  const program = gl.createProgram();
  for (const [type, source] of [
    [gl.VERTEX_SHADER, VERTEX_SHADER],
    [gl.FRAGMENT_SHADER, FRAGMENT_SHADER],
  ]) {
    const shader = gl.createShader(type);
    gl.shaderSource(shader, source);
    gl.compileShader(shader);
    gl.attachShader(program, shader);
  }
  gl.linkProgram(program);
  if (!gl.getProgramParameter(program, gl.LINK_STATUS)) throw new Error(`WebGL failed: ${gl.getProgramInfoLog(program)}`);
  gl.useProgram(program);
  return program;
}

/** Returns a buffer that feeds three floats a vertex to the attribute at `location`. */
function createAttributeBuffer(gl, location) {
  const buffer = gl.createBuffer();
  gl.bindBuffer(gl.ARRAY_BUFFER, buffer);
  gl.enableVertexAttribArray(location);
  gl.vertexAttribPointer(location, 3, gl.FLOAT, false, 0, 0);
  return buffer;
}

function uploadVertices(gl, buffer, values) {
  gl.bindBuffer(gl.ARRAY_BUFFER, buffer);
  gl.bufferData(gl.ARRAY_BUFFER, new Float32Array(values), gl.DYNAMIC_DRAW);
}
