"""Shows a model part of a long JSON value or text, and answers its queries about the rest.

Nothing here touches the database, or knows whether a value came from a tool or from a file.
"""
