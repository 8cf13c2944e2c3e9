"""What the fork server imports, once. Anything missing here still works, and is imported by each fork."""

import gc
import pkgutil
from importlib import import_module

_PRODUCT = ("sayso", "sayso_orchestrator", "sayso_workers", "sayso_approvals", "sayso_memory")
_IMPORTED_ON_FIRST_USE = """
    pytest
    alembic.command alembic.config psycopg sqlalchemy.dialects.postgresql sqlalchemy.dialects.sqlite
    celery.app.amqp celery.app.events celery.app.log celery.backends.base celery.concurrency.thread
    celery.loaders.app celery.worker.autoscale celery.worker.components celery.worker.consumer
    celery.worker.strategy kombu.transport.redis
    anyio._backends._asyncio genai_prices.data openai.resources.chat.chat
    uvicorn.lifespan.on uvicorn.protocols.http.h11_impl
"""

gc.disable()
try:
    for name in _IMPORTED_ON_FIRST_USE.split():
        import_module(name)
    for package in _PRODUCT:
        for module in pkgutil.walk_packages(import_module(package).__path__, f"{package}."):
            import_module(module.name)
finally:  # the server carries on after an ImportError
    # Otherwise each fork's first collections would visit, and so copy, all of this memory.
    gc.freeze()
    gc.enable()
