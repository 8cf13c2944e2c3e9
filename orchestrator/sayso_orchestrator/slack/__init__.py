"""The Slack front door: questions in, answers out."""
