"""What boosting and forests have in common."""

# A node's memory, in the trees and again while they are exported.
NODE_BYTES = 128
# A leaf's, with its split, in `model.onnx`.
LEAF_BYTES = 32
