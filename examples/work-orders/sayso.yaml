version: 1
tenants:
  plant:
    people:
      me: {roles: [ops]}
    sources:
      export: {python: tools.py, settings: {path: "${WORK_ORDERS_CSV}"}}
    tools:
      find_orders: {source: export, effect: read}
    workflows:
      one-order:
        python: flows.py:one_order
        match: ['\b(?P<wo_id>WO\d+)\b']
        examples: ["What was WO259747?"]
        tools: [find_orders]
        budget: {max_steps: 2, deadline: 30s}
      work-done:
        python: flows.py:work_done
        match: ['\bdone on (?P<equipment>\w[^?]*?)[\s?.]*$']
        examples: ["What work was done on Chiller 13?"]
        tools: [find_orders]
        budget: {max_steps: 2, deadline: 30s}
