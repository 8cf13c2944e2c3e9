"""What an allowed read through `/mcp` adds, beside what ContextForge adds."""
