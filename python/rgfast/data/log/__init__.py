"""Readers for logs of responses and response times, in long or wide format."""
