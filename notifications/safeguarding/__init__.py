"""Distress on the team's side: storing it, alerting and reminding its contacts, and withholding its words."""
