"""Naive scoring, which ignores rapid guessing."""

from rgfast.guessing.approaches.base import Approach


class Naive(Approach):
    """Treat every response as effortful."""

    name = "naive"
    ignores_guessing = True
