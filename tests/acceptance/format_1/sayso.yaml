version: 1
models:
  main:
    name: openai-chat:stand-in
    base_url: ${MODEL_URL}
    api_key: ${MODEL_KEY}
    price: {input: 3, output: 15}
slack:
  bot_token: ${SLACK_BOT_TOKEN}
  signing_secret: ${SLACK_SIGNING_SECRET}
  api_url: ${SLACK_API_URL}
tenants:
  north:
    slack: {team_id: T01}
    people:
      supervisor: {slack: U01, roles: [maintenance]}
      buyer: {slack: U02, roles: [purchasing]}
      operator: {roles: [ops, purchasing]}
    memory: &memory
      sources: {erp: authoritative, survey: authoritative}
    sources:
      erp: {python: erp_tools.py, settings: {folder: "${ERP_FOLDER}"}}
    tools:
      read_order:
        source: erp
        effect: read
        untrusted_text: false
        facts:
          - {subject: "order:{args.order_id}", attribute: asset, value: result.asset, source: erp, valid_for: 30d}
      order_part:
        source: erp
        effect: purchase
        untrusted_text: false
        precheck: {tool: read_order, fields: [id, status]}
      add_note: {source: erp, effect: write, untrusted_text: false, key: [order_id, text], key_ttl: 1d}
    workflows:
      status:
        python: flows.py:status
        match: ['^status of (?P<order_id>\w+)']
        tools: [read_order]
        budget: {max_steps: 5, deadline: 30m}
      order-part:
        python: flows.py:order_part
        match: ['^order the part for (?P<order_id>\w+)']
        tools: [read_order, order_part]
        budget: {max_steps: 5, deadline: 30m}
    agents:
      helper:
        model: main
        tools: [read_order, order_part, add_note]
        budget: {max_steps: 12, deadline: 30m, max_cost: 0.5}
    rules:
      - {name: notes, decision: allow, tool: add_note}
    approvers:
      default: {role: purchasing, channel: C02}
  empty:
    people:
      operator: {roles: [ops, purchasing]}
    memory: *memory
