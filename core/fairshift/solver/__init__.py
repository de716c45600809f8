"""The minimax problem and its solver."""
