"""Griot's one logger. Its lines hold ids and outcomes, never a secret or a user's words."""

import logging

log = logging.getLogger("griot")
