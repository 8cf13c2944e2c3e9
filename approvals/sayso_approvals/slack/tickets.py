"""What a button or a modal carries, to say which version of which approval it showed."""

from dataclasses import dataclass

_WHOLE, _CUT = "whole", "cut"


@dataclass(frozen=True)
class Ticket:
    tenant_id: str
    approval_id: str
    digest: str
    is_whole: bool
    """Nothing that the decision rests on was cut from view."""

    @classmethod
    def read(cls, text: str) -> "Ticket":
        tenant_id, approval_id, digest, extent = text.split(" ")
        return cls(tenant_id, approval_id, digest, extent == _WHOLE)

    def __str__(self) -> str:
        return f"{self.tenant_id} {self.approval_id} {self.digest} {_WHOLE if self.is_whole else _CUT}"
