"""Batched augmentation: random parameters as tensors, and two renderers that turn them into pixels.

No function here synchronizes with the host or copies to the device, except in constructors and in
the OpenCV renderer, so that a whole training step can be recorded as one CUDA graph.

Coordinate frames:
    source: pixels of a stored image.
    face: centered on a face, in face sizes, after flipping, stretching and elastic deformation.
    crop: pixels of the network's input. `face_from_crop` takes offsets from the crop's center.
"""
