"""A model as an ONNX graph, in double precision throughout. `model` puts it together."""
