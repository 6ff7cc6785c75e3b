# ONNX Runtime's native code looks these classes up by name.
-keep class ai.onnxruntime.** { *; }
