from tests.ledger.conftest import ledger, new_engine

__all__ = ["ledger", "new_engine"]
