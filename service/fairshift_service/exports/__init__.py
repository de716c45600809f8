"""A stored model as SQL, ONNX or a table of points."""
