"""The pieces that every service's HTTP routes share."""
