"""Empty on purpose: `extracts.py` puts a trial's wrapped workflows in that trial's copy of this module."""
