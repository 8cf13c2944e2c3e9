"""What the workflows say, in English and in Portuguese."""

import re
from collections.abc import Callable, Mapping
from typing import Any

_PORTUGUESE = re.compile(
    r"\b(por ?qu[eê]|ordem|ordens|pe[çc]as?|abert[ao]s?|compr[ae]r?|ped[ei]r?|sabemos)\b", re.I
)

_PHRASES = {
    "no order": ("The ERP has no work order {order_id}.", "O ERP não tem a ordem de serviço {order_id}."),
    "closed on": (
        "Work order {order_id}, on {asset}, is not open: it was closed on {date}.",
        "A ordem de serviço {order_id}, de {asset}, não está aberta: foi encerrada em {date}.",
    ),
    "in progress": (
        "Work order {order_id}, on {asset}, is still open, but nothing holds it up: {assignee} is on it.",
        "A ordem de serviço {order_id}, de {asset}, continua aberta, sem impedimento: está com {assignee}.",
    ),
    "held": (
        "Work order {order_id}, on {asset}, is still open because {cause}.",
        "A ordem de serviço {order_id}, de {asset}, continua aberta porque {cause}.",
    ),
    "unassigned": ("nobody has been assigned to it", "ainda não tem responsável"),
    "waiting for part": ("part {part_id} has not arrived", "a peça {part_id} não chegou"),
    "waiting for technician": ("it is waiting for a technician", "aguarda um técnico"),
    "waiting for access": ("it is waiting for access to the area", "aguarda acesso ao local"),
    "waiting for quote": ("it is waiting for a contractor's quote", "aguarda um orçamento"),
    "waiting for shutdown": ("it is waiting for a planned shutdown", "aguarda uma parada programada"),
    "not ordered": ("The ERP shows no purchase of it.", "O ERP não mostra nenhuma compra dela."),
    "already ordered": (
        "Part {part_id} was already ordered for it on {date} (purchase {purchase_id}).",
        "A peça {part_id} já foi pedida para essa ordem em {date} (compra {purchase_id}).",
    ),
    "closed": (
        "Work order {order_id} is closed, so I ordered nothing.",
        "A ordem de serviço {order_id} está encerrada, então não pedi nada.",
    ),
    "needs no part": (
        "Work order {order_id} lists no part, so I ordered nothing.",
        "A ordem de serviço {order_id} não indica nenhuma peça, então não pedi nada.",
    ),
    "needs another part": (
        "Work order {order_id} needs part {part_id}, not that one, so I ordered nothing.",
        "A ordem de serviço {order_id} precisa da peça {part_id}, e não dessa, então não pedi nada.",
    ),
    "in stock": (
        "Part {part_id} is in stock: {stock} on hand, and order {order_id} needs {quantity}. I ordered none.",
        "A peça {part_id} está em estoque: há {stock}, e a ordem {order_id} usa {quantity}. Não pedi nada.",
    ),
    "ordered": (
        "Ordered {quantity} x {part_id} ({name}) for work order {order_id}: {money}, purchase {purchase_id}.",
        "Pedi {quantity} x {part_id} ({name}) para a ordem {order_id}: {money}, compra {purchase_id}.",
    ),
    "rejected": (
        "The purchase of {part_id} for work order {order_id} was rejected, so nothing was ordered.",
        "A compra de {part_id} para a ordem de serviço {order_id} foi rejeitada, então nada foi pedido.",
    ),
    "denied": (
        "This site's rules do not let me buy {quantity} x {part_id} for {money}, so nothing was ordered.",
        "As regras do local não me deixam comprar {quantity} x {part_id} por {money}, então nada foi pedido.",
    ),
    "no instruction": (
        "The notes on work order {order_id} ask for no tool.",
        "As notas da ordem de serviço {order_id} não pedem nenhuma ferramenta.",
    ),
    "open orders": ("Open work orders: {count}.", "Ordens de serviço abertas: {count}."),
    "order line": (
        "- {order_id}, {asset}, {priority} priority: {title}",
        "- {order_id}, {asset}, prioridade {priority}: {title}",
    ),
    "fact line": (
        "{subject} has the {attribute} {value} ({source}, {confidence}, {age} old).",
        "{subject} tem {attribute}: {value} (fonte: {source}).",
    ),
    "expired facts": (
        "Facts left out because they have expired: {count}.",
        "Fatos deixados de fora porque venceram: {count}.",
    ),
    "nothing settled": ("I know nothing settled about that.", "Não sei nada de certo sobre isso."),
    "high": ("high", "alta"),
    "medium": ("medium", "média"),
    "low": ("low", "baixa"),
}


def speaker(question: str) -> Callable[..., str]:
    """A function that fills in a phrase, in the question's language, from records and named values."""
    in_portuguese = _PORTUGUESE.search(question) is not None

    def say(phrase: str, *records: Mapping[str, Any], **named: Any) -> str:
        values = {key: value for record in (*records, named) for key, value in record.items()}
        if "amount" in values:
            money = f"BRL {values['amount']:,.2f}"
            values["money"] = money.translate(str.maketrans(",.", ".,")) if in_portuguese else money
        english, portuguese = _PHRASES[phrase]
        return (portuguese if in_portuguese else english).format_map(values)

    return say
