"""Reading a conversation: the rules, distress, analysis by a model, and the jobs at a call's end."""
