"""Replays past calls to show what another policy would have decided, and which approvals were needless."""
