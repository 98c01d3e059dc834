"""An editable install finds this, and it loads the checkout's `griot` in its own place.

The checkout itself must not be on the path, where `app` and `config` would hide a project's own.
"""

import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

spec = spec_from_file_location("griot", Path(__file__).parents[2] / "griot/__init__.py")
assert spec and spec.loader
sys.modules["griot"] = module_from_spec(spec)
spec.loader.exec_module(sys.modules["griot"])
