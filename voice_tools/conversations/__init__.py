"""A call or a chat: its session, model and prompt, its record and search, and erasing its user."""
