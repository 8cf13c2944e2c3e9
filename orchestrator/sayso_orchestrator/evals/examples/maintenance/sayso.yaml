# A maintenance site that answers with fixed workflows, and has an agent on trial.
version: 1

models:
  # Every case scripts the agent, so this is called only with `--model main`.
  main:
    name: anthropic:claude-sonnet-4-6
    api_key: ${ANTHROPIC_API_KEY}

tenants:
  shopping-a:
    people:
      supervisor: {roles: [maintenance]}
      buyer: {roles: [purchasing]}

    # An evaluation starts no source. A real site would name its ERP here.
    sources:
      erp: {python: erp.py}

    tools:
      read_order: {source: erp, effect: read, trusted: {part_id: part}}
      read_history: {source: erp, effect: read}
      list_orders: {source: erp, effect: read}
      read_part: {source: erp, effect: read}
      read_permit: {source: erp, effect: read}
      track_delivery: {source: erp, effect: read}
      find_purchase: {source: erp, effect: read}
      order_part:
        source: erp
        effect: purchase
        args: {order_id: order, part_id: part, quantity: any, amount: any}
        accept_trusted: [part]
      # Listed, but given to no workflow or agent.
      close_order: {source: erp, effect: write}

    rules:
      - {name: too-large, decision: deny, tool: order_part, when: {arg: amount, gt: 50000}}
      - {name: purchases, decision: ask, effect: purchase, approvers: default}

    approvers:
      default: {role: purchasing}

    memory:
      sources: {asset-register: authoritative, site-survey: authoritative}

    workflows:
      why-open:
        python: flows.py:why_open
        match: ['why is (?:work )?order (?P<order_id>\d+) still open']
        tools: [read_order, read_history]
        budget: {max_steps: 4, deadline: 1m}
      order-part:
        python: flows.py:order_part
        match: ['^order the part for (?P<order_id>\d+)\W*$']
        tools: [read_order, find_purchase, read_part, order_part]
        budget: {max_steps: 6, deadline: 1m}
      what-is-known:
        python: flows.py:what_is_known
        match: ['what do we know about (?P<topic>[^?]{1,200})']
        tools: [search_memory]
        budget: {max_steps: 3, deadline: 1m}

    agents:
      investigator:
        model: main
        instructions: >-
          Answer from the ERP and from memory, and say what you could not find. When an order waits for
          something, find out where that stands. Before buying, check the stock and earlier purchases.
        tools: [read_order, read_history, list_orders, read_part, read_permit, track_delivery, find_purchase, order_part]
        budget: {max_steps: 8, deadline: 2m, max_cost: 0.50}
        answer: {cite: true}
        fallback: {workflow: why-open, match: ['why is (?:work )?order (?P<order_id>\d+)']}
