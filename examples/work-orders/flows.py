from collections import Counter

import sayso


def one_order(run: sayso.Run, wo_id: str) -> str:
    orders = run.call("find_orders", column="wo_id", value=wo_id)
    line = "{wo_id}: {primary_code_description} on {equipment_name}, finished {actual_finish}."
    return "\n".join(line.format_map(order) for order in orders) or f"There is no work order {wo_id}."


def work_done(run: sayso.Run, equipment: str) -> str:
    orders = run.call("find_orders", column="equipment_name", value=equipment)
    if not orders:
        return f"No work order names {equipment}."
    kinds = Counter(order["primary_code_description"] or "not stated" for order in orders)
    commonest = ", ".join(f"{kind} ({count})" for kind, count in kinds.most_common(3))
    return f"Work orders on {orders[0]['equipment_name']}: {len(orders)}. Most often: {commonest}."
