release: python -m app doctor --offline
web: python -m app serve
