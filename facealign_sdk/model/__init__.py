"""Exported model directories: the manifest, the loader and ONNX Runtime sessions."""
