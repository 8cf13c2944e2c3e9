"""Clients of Sayso's HTTP API, and the types that they return."""

from sayso.client.clients import AsyncClient, Client
from sayso.client.replies import Call, Event, Report, Run

__all__ = ["AsyncClient", "Call", "Client", "Event", "Report", "Run"]
