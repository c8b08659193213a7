"""The cases, a module for each component. Each is drawn from the seed and named for its rule."""
