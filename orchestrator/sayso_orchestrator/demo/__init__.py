"""A sample maintenance site that needs no key and no network."""
