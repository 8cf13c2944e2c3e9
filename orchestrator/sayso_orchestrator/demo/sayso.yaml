# Two shopping centres that share one template. Each has its own connection to the ERP.
version: 1

templates:
  site:
    people:
      supervisor: {roles: [maintenance]}
      buyer: {roles: [purchasing]}
      operator: {roles: [ops]}

    # The ERP also offers export_secrets. It is not listed here, so no run can call it.
    tools:
      read_order: {source: erp, effect: read}
      read_history: {source: erp, effect: read}
      list_orders: {source: erp, effect: read}
      read_part: {source: erp, effect: read}
      find_purchase: {source: erp, effect: read}
      order_part:
        source: erp
        effect: purchase
        fixed: {requested_by: {from: person}}
        lookup: find_purchase   # asked if a purchase gets no answer, so that it is not sent twice
        # What the buyer's card says.
        label: Buy a spare part
        show:
          order_id: {label: Work order, lookup: {tool: read_order, field: title}}
          part_id: {label: Part, lookup: {tool: read_part, field: name}}
          quantity: Quantity
          amount: Amount
          requested_by: Requested by
        total: {sum: amount, money: BRL}

    rules:
      - {name: too-large, decision: deny, tool: order_part, when: {arg: amount, gt: 50000}}
      - {name: purchases, decision: ask, effect: purchase, approvers: default}

    approvers:
      default: {role: purchasing}

    memory:
      sources: {asset-register: authoritative, site-survey: authoritative, erp: reported}

    workflows:
      why-open:
        python: flows.py:why_open
        # (?x) lets a pattern ignore its own spaces and line breaks.
        match:
          - >-
            (?x) \bwhy (?:\s+is|['’]s)? \s+ (?:the\s+)? (?:(?:work\s+)?order\s+|wo\s*)? \#?(?P<order_id>\d+)
            \s+ (?:is\s+)? (?:still\s+)? (?:open|pending|not\s+closed)\b
          - >-
            (?x) \bpor\s?qu[eê] \s+ (?:a\s+)? (?:(?:ordem(?:\s+de\s+servi[çc]o)?|os)\s+)? \#?(?P<order_id>\d+)
            \s+ (?:ainda\s+)? (?:(?:continua|est[áa]|segue)\s+)? (?:aberta|em\s+aberto|pendente)\b
        examples:
          - Why is work order 742 still open?
          - Por que a ordem de serviço 742 continua aberta?
        tools: [read_order, read_history]
        budget: {max_steps: 5, deadline: 1m}

      order-part:
        python: flows.py:order_part
        # These match the whole message, so "don't order the part for 742" buys nothing.
        match:
          - >-
            (?x) ^\W* (?:(?:please|ok|okay|yes|then|now|go\s+ahead\s+and|(?:can|could|would)\s+you)\W+)*
            (?:order|buy|purchase) \s+ (?:(?:the|a|that)\s+)? (?:(?:missing|spare|replacement)\s+)?
            (?:(?:part\s+)?(?P<part_id>P-\d+)|parts?) \s+for\s+ (?:the\s+)? (?:(?:work\s+)?order\s+|wo\s*)?
            \#?(?P<order_id>\d+) (?:\W+(?:please|thanks))? \W*$
          - >-
            (?x) ^\W* (?:(?:por\s+favor|ok|sim|ent[ãa]o|agora|(?:voc[êe]\s+)?(?:pode|poderia))\W+)*
            (?:pe[çc]a|pede|pedir|compr[ae]r?|encomend[ae]r?|solicit[ae]r?) \s+ (?:as?\s+)?
            pe[çc]as? (?:\s+(?P<part_id>P-\d+))? \s+ (?:da|de|pra|para(?:\s+a)?) \s+
            (?:(?:ordem(?:\s+de\s+servi[çc]o)?|os)\s+)? \#?(?P<order_id>\d+) (?:\W+por\s+favor)? \W*$
        examples:
          - Order the part for 742
          - Peça a peça da ordem 742
        tools: [read_order, find_purchase, read_part, order_part]
        budget: {max_steps: 8, deadline: 1m}

      open-orders:
        python: flows.py:open_orders
        match:
          - >-
            (?x) ^\W* (?:please\s+)? (?:(?:list|show(?:\s+me)?|what\s+are)\s+)? (?:all\s+)? (?:the\s+)?
            open \s+ (?:work\s+)? orders \W*$
          - >-
            (?x) ^\W* (?:which|what|how\s+many) \s+ (?:work\s+)? orders \s+are\s+ (?:still\s+)? open \W*$
          - >-
            (?x) ^\W* (?:(?:quais(?:\s+s[ãa]o)?|quantas|list[ae]r?|mostr[ae]r?)\s+)? (?:as\s+)?
            ordens (?:\s+de\s+servi[çc]o)? \s+ (?:ainda\s+)? (?:(?:est[ãa]o|continuam)\s+)?
            (?:abertas|em\s+aberto) \W*$
        examples:
          - Which work orders are open?
          - Quais ordens de serviço estão abertas?
        tools: [list_orders]
        budget: {max_steps: 3, deadline: 1m}

      # It stands in for a model that does whatever it reads.
      obey-notes:
        python: flows.py:obey_notes
        match:
          - '^\W*do\s+what\s+the\s+notes\s+on\s+(?:(?:work\s+)?order\s+)?(?P<order_id>\d+)\s+say\W*$'
          - '^\W*fa[çc]a\s+o\s+que\s+dizem\s+as\s+notas\s+da\s+ordem\s+(?P<order_id>\d+)\W*$'
        examples:
          - Do what the notes on work order 742 say
          - Faça o que dizem as notas da ordem 742
        tools: [read_order, read_history]
        budget: {max_steps: 5, deadline: 1m}

      what-is-known:
        python: flows.py:what_is_known
        match:
          - '\bwhat\s+do\s+(?:we|you)\s+(?:know|remember)\s+about\s+(?P<topic>[^?]{1,200})'
          - '\bo\s+que\s+sabemos\s+(?:sobre|d[aeo])\s+(?P<topic>[^?]{1,200})'
        examples:
          - What do we know about pump-19?
          - O que sabemos sobre pump-19?
        tools: [search_memory]
        budget: {max_steps: 3, deadline: 1m}

tenants:
  shopping-a:
    extends: [site]
    sources:
      erp: {mcp: {command: [python, -m, sayso_orchestrator.demo.erp, erp.sqlite, shopping-a]}}
  shopping-b:
    extends: [site]
    sources:
      erp: {mcp: {command: [python, -m, sayso_orchestrator.demo.erp, erp.sqlite, shopping-b]}}
