"""The agent's side: tools, calls, conversations and Ultravox."""
