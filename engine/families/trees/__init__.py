"""What boosting and forests have in common."""

# A node's memory, in the trees and again while they are exported.
NODE_BYTES = 128
