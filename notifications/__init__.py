"""The team's side: reports, the outbox, channels, escalation and subscribers."""
