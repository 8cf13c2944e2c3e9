"""The database, which is the only truth about runs, calls, events and due work."""

from sayso.db.ledger import Ledger
from sayso.db.transaction import Transaction

__all__ = ["Ledger", "Transaction"]
