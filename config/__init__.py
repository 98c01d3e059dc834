"""Settings, profiles, and the pure choices: model, reasoning effort, prompt."""
