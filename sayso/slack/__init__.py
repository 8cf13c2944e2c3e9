"""What goes out to Slack, and the pieces that listeners share."""
