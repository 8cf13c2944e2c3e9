"""The settings of a site whose agent places orders with `purchasing_tools.py`."""

from tests.support.sites import SUPPORT

READ = {"source": "shop", "effect": "read"}
CREATE = {
    "source": "shop",
    "effect": "purchase",
    "label": "Buy spare parts",
    "show": {
        "vendorId": {
            "label": "Vendor",
            "lookup": {"tool": "read_vendor", "args": {"vendor": "vendorId"}, "field": "name"},
        },
        "items.*.partId": {
            "label": "Part",
            "lookup": {"tool": "read_part", "args": {"part": "items.*.partId"}, "field": "name"},
        },
        "items.*.unitCost": {"label": "Unit price", "money": "EUR", "cents": True},
    },
    "total": {"sum": "items.*.unitCost", "times": "items.*.quantity", "money": "EUR", "cents": True},
}
SHOP = {
    "sources": {"shop": {"python": str(SUPPORT / "purchasing_tools.py")}},
    "tools": {"create_po": CREATE, "read_vendor": READ, "read_part": READ},
    "agents": {"helper": {"tools": ["create_po"]}},
}
