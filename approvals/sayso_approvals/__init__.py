"""Takes a call to the people who may approve it, and records what they decide."""
