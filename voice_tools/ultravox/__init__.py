"""Ultravox: its client, its webhooks, creating a call, and syncing an account."""
