release: python -m griot doctor --offline
web: python -m griot serve
