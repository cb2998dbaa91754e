"""What clients need of onnxruntime's tools, for where it is not installed. They import it as `onnxruntime.*`."""
