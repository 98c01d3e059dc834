"""What an earlier release left in Redis, brought into today's form."""
