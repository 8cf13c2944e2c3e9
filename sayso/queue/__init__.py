"""Turns due work in the ledger into Celery tasks."""
