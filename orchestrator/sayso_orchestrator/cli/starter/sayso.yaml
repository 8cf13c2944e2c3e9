# yaml-language-server: $schema=sayso.schema.json
# After each edit, run `sayso check`. Paths are relative to this file.
version: 1

# For questions that no workflow matches, uncomment `models` here and `agents` below.
# models:
#   main:
#     name: anthropic:claude-sonnet-4-6
#     api_key: ${ANTHROPIC_API_KEY}

tenants:
  main:                               # one site, team or customer
    people:
      me: {roles: [ops]}

    sources:
      erp: {python: erp_tools.py}     # or {mcp: {command: [your-mcp-server]}}

    tools:                            # only the tools listed here exist
      read_order: {source: erp, effect: read}   # any other effect needs a rule or an approver

    workflows:                        # a question goes to the first that matches
      order-status:
        python: flows.py:order_status
        match: ['order (?P<order_id>\d+)']
        examples: ["Why is order 742 still open?"]
        tools: [read_order]
        budget: {max_steps: 5, deadline: 30s}

    # agents:
    #   assistant:
    #     model: main
    #     instructions: Answer from the ERP, and say what you could not find.
    #     tools: [read_order]
    #     budget: {max_steps: 12, deadline: 2m, max_cost: 0.50}
