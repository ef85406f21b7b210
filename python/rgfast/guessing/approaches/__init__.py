"""Approaches to rapid guessing, one per module. `base` defines the interface, and `registry` lists them."""
