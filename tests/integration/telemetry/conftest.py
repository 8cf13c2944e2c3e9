from tests.integration.ledger.conftest import ledger, new_engine

__all__ = ["ledger", "new_engine"]
