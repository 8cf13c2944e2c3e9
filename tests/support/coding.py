"""A tenant whose outside agent `coder` reads files and runs commands on its user's own machine."""

CODING = {
    "sources": {"laptop": {"client": True}},
    "tools": {
        "read_file": {"source": "laptop", "name": "Read", "effect": "read"},
        "shell": {"source": "laptop", "name": "Bash", "effect": "write"},
    },
    "agents": {
        "coder": {
            "external": True,
            "tools": ["read_file", "shell", "read_order", "order_part"],
            "hold": "1s",
            "budget": {"max_steps": 50, "deadline": "10m"},
        }
    },
    "rules": [
        {
            "name": "no-removal",
            "decision": "deny",
            "tool": "shell",
            "when": {"arg": "command", "matches": "rm *"},
        },
    ],
}
