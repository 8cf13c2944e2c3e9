"""Plain data that every service shares."""
