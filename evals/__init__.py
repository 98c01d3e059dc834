"""The behavioural benchmark: a prompt and a model against the profile's contracts."""
