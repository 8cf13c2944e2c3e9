"""Facts with a source, an expiry and a flag when they disagree."""
