"""Requests to a language model, and its replies."""
