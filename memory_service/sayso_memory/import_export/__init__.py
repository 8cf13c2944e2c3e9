"""Facts in files: CSV and JSON Lines, in and out."""
