"""Shared infrastructure: argument validation, thread counts, file I/O and display."""
