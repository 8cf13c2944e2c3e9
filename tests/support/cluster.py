"""PostgreSQL as a platform team runs it: a primary behind links that can fail, and a standby to promote."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.support.link import Link
from tests.support.servers import THROUGH_POOLER, PgBouncer, Postgres, Standby


class Cluster:
    """It stands in for a `Postgres` in a `Deployment`.

    If it is `pooled`, the links lead to PgBouncer, which outlives a failover and has a link of its own.
    """

    def __init__(self, fsync: bool = False, pooled: bool = THROUGH_POOLER) -> None:
        self.primary = Postgres(fsync, pooled=False)
        self.pooler: PgBouncer | None = None
        self._is_pooled = pooled
        self._to_primary: list[Link] = []
        self.links: list[Link] = []
        """The first is the one that `new_database` names."""
        self._standby: tuple[Standby, Link] | None = None
        self._held = ExitStack()

    def __enter__(self) -> "Cluster":
        self._held.enter_context(self.primary)
        if self._is_pooled:
            self.pooler = self._held.enter_context(PgBouncer(self._link_to_primary().port))
        self.new_link()
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()

    def new_link(self) -> Link:
        """It leads to whichever server is the primary."""
        link = self._held.enter_context(Link(self.pooler.port)) if self.pooler else self._link_to_primary()
        self.links.append(link)
        return link

    def restore(self, dump: Path) -> None:
        """The pooler is stopped meanwhile, or its idle sessions would keep the database in use."""
        if self.pooler:
            self.pooler.stop()
        self.primary.restore(dump)
        if self.pooler:
            self.pooler.start()

    def new_database(self) -> str:
        return self.links[0].in_url(self.primary.new_database())

    def add_standby(self, *, synchronous: bool) -> Link:
        """Return the link through which it hears of commits."""
        stream = self._held.enter_context(Link(self.primary.port))
        standby = self._held.enter_context(Standby(self.primary, stream.port))
        standby.catch_up(synchronous=synchronous)
        self._standby = standby, stream
        return stream

    @contextmanager
    def failing_over(self) -> Iterator[None]:
        """Silence the primary for good. After the block, promote the standby and lead the links to it."""
        assert self._standby, "There is no standby."
        (standby, stream), self._standby = self._standby, None
        for link in (stream, *self._to_primary):
            link.silence()
        yield
        standby.promote()
        for link in self._to_primary:
            link.redirect(standby.port)
        old, self.primary = self.primary, standby
        old.__exit__()  # nobody hears of that through a silent link
        stream.cut()

    def _link_to_primary(self) -> Link:
        self._to_primary.append(link := self._held.enter_context(Link(self.primary.port)))
        return link
