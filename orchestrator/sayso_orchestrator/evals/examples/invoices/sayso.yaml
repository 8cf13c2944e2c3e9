# An invoice desk. Whatever reads an invoice may send it to review, and only people approve it.
version: 1

models:
  # The cases script the extractions and the agents, so this is called only with `--model main`.
  main:
    name: anthropic:claude-sonnet-4-6
    api_key: ${ANTHROPIC_API_KEY}

tenants:
  accounts:
    people:
      clerk: {roles: [payables]}
      controller: {roles: [finance]}

    # An evaluation starts no source. A real desk would name its systems here.
    sources:
      desk: {python: desk.py}

    tools:
      read_document: {source: desk, effect: read}
      open_orders: {source: desk, effect: read, untrusted_text: false}
      read_amendments: {source: desk, effect: read}
      read_receipts: {source: desk, effect: read}
      send_to_review:
        source: desk
        effect: write
        key: [document_id]
        key_ttl: 30d
        # The reviewer compares each field with the document, so only its id has to be vouched for.
        args: {document_id: document, kind: any, supplier: any, number: any, order_id: any, total: any, finding: any}
      # Listed, but given to no workflow or agent.
      approve_invoice: {source: desk, effect: purchase}

    rules:
      - {name: reviews, decision: allow, tool: send_to_review}

    approvers:
      default: {role: finance}

    workflows:
      intake:
        python: flows.py:intake
        match: &question ['process document (?P<document_id>D-\d+)']
        tools: [read_document, open_orders, send_to_review]
        model: main
        budget: {max_steps: 8, deadline: 2m, max_cost: 0.10}
      assisted-intake:
        python: flows.py:assisted_intake
        match: *question
        tools: [read_document, open_orders, send_to_review]
        model: main
        agents: [examiner]
        budget: {max_steps: 12, deadline: 2m, max_cost: 0.30}

    agents:
      bookkeeper:
        model: main
        instructions: >-
          Read the document and the open purchase orders. Send an invoice or a credit note to review, with its
          fields and your finding. If its total differs from the order's, first look for an amendment or a
          partial delivery that explains it. Leave any other document alone, and say that it is not an invoice.
        tools: [read_document, open_orders, read_amendments, read_receipts, send_to_review]
        provenance: targets  # it copies each total from a document, and people review them all
        budget: {max_steps: 8, deadline: 2m, max_cost: 0.50}
      examiner:
        model: main
        instructions: Say that a difference is explained only if the amounts add up exactly.
        tools: [open_orders, read_amendments, read_receipts]
        budget: {max_steps: 5, deadline: 1m, max_cost: 0.20}
