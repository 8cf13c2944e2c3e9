"""The configuration file: its shape, and how it is read and checked."""
