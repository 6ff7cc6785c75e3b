"""The whole pipeline as one ONNX file, for phones and browsers.

`geometry`, `detector`, `pipeline`, `cascade`, `scheduler`, `shots` and `tracker` port the runtime's
modules of the same names, and read the same configuration. `tests/parity` compares the results.
"""
