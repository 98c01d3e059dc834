"""The agent's side: tools, conversations, their review, Ultravox and the telephone line."""
