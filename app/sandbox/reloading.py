"""Noticing that a profile, or the code of one of its tools, has been edited."""

import os
import sys
from contextlib import suppress
from pathlib import Path


class Sources:
    """A profile's folder, and the modules that its tools import from there or from the project."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        self._already_imported = set(sys.modules)
        self._times: dict[Path, int] = {}
        sys.dont_write_bytecode = True  # A cached file would hide an edit made within the same second.
        self.have_changed()

    def have_changed(self) -> bool:
        """Since this was last asked. A module that fails to load stays watched."""
        # Unlike `rglob`, this does not raise if a folder goes while it is being read.
        files = (Path(folder, name) for folder, _, names in os.walk(self._folder) for name in names)
        own = {path for path in files if path.suffix in (".toml", ".txt", ".html", ".py")}
        times, new = {}, own - self._times.keys()
        for path in {*own, *self._modules().values(), *self._times}:
            with suppress(OSError):
                times[path] = path.stat().st_mtime_ns
        changed = bool(new & times.keys()) or any(
            times.get(path) != time for path, time in self._times.items()
        )
        self._times = times
        return changed

    def forget_modules(self) -> None:
        for name in self._modules():
            del sys.modules[name]

    def _modules(self) -> dict[str, Path]:
        new = (name for name in sys.modules.keys() - self._already_imported if not name.startswith("griot."))
        files = {
            name: Path(file) for name in new if (file := getattr(sys.modules.get(name), "__file__", None))
        }
        return {
            name: file
            for name, file in files.items()
            if file.is_relative_to(self._folder)
            or (file.is_relative_to(Path.cwd()) and "site-packages" not in file.parts)
        }
