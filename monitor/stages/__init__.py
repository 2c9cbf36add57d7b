"""The frozen stages of a model: each is a tuple of arrays, with the compiled step that applies it."""
