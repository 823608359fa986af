"""The error bounds, special values and same-bits promise, against independent references."""
