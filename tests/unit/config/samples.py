SITE = r"""version: 1
models:
  main: {name: "openai-chat:local", base_url: "http://127.0.0.1:8080/v1", price: {input: 3, output: 15}}
slack: {bot_token: "${BOT_TOKEN}", signing_secret: "${SIGNING_SECRET}"}
rules:
  - {name: no-deletes, decision: deny, effect: delete}
tenants:
  são-paulo:
    slack: {team_id: T01, channels: [C01]}
    people:
      joão: {slack: U01, roles: [maintenance]}
      buyer: {slack: U02, roles: [purchasing]}
    sources:
      erp: {python: erp.py}
    tools:
      read_order: {source: erp, effect: read, roles: [maintenance], timeout: 10s}
      order_part: {source: erp, effect: purchase, fixed: {author: {from: person}}}
    workflows:
      status:
        python: flows.py:status
        match: 'order (?P<order_id>\d+)'
        tools: [read_order]
        budget: {max_steps: 5, deadline: 30s}
    agents:
      helper:
        model: main
        instructions: Responda em português 🔧
        tools: [read_order, order_part]
        budget: {max_steps: 12, deadline: 2m, max_cost: 0.50}
    rules:
      - {name: too-large, decision: deny, tool: order_part, when: {arg: amount, gt: 50000}}
      - {name: purchases, decision: ask, effect: purchase}
    approvers:
      default: {role: purchasing, quorum: 1}
"""


def edited(*changes):
    """The site, with each (old, new) applied once."""
    text = SITE
    for old, new in changes:
        assert old in text
        text = text.replace(old, new, 1)
    return text
