"""The files that a new deployment starts from."""

import json
import re
import secrets
import shutil
from pathlib import Path

from griot.config.profile import SHIPPED, fill

_STARTER = Path(__file__).parent / "defaults/starter"


def has_language(locale: str) -> bool:
    return (_STARTER / f"{locale.partition('-')[0]}.txt").is_file()


def write_profile(folder: Path, locale: str) -> None:
    """The smallest one. Its prompt and sentences are in English unless Griot has the locale's language."""
    language = locale.partition("-")[0] if has_language(locale) else "en"
    title = re.sub(r"[-_\s]+", " ", folder.resolve().name).strip().title()
    name, quoted = _name_of(folder), json.dumps(title or "Griot", ensure_ascii=False)
    profile = fill(_text("profile.toml"), name=name, title=quoted, locale=locale)
    profile += _text(f"{language}.toml") if language != "en" else ""
    prompt = fill(_text(f"{language}.txt"), title=title, locale=locale)
    (folder / "prompts").mkdir(parents=True)
    (folder / "profile.toml").write_text(profile, "utf-8")
    (folder / "prompts/assistant.txt").write_text(prompt, "utf-8")


def copy_profile(folder: Path, shipped: str) -> None:
    shutil.copytree(
        SHIPPED / shipped, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__")
    )
    file = folder / "profile.toml"
    text = file.read_text("utf-8").replace(f'name = "{shipped}"', f'name = "{_name_of(folder)}"', 1)
    file.write_text(text, "utf-8")


def write_settings(path: Path, profile: str) -> None:
    """With fresh secrets, for its owner's eyes only. Raises FileExistsError."""
    quoted = profile if re.fullmatch(r"[\w./-]+", profile) else json.dumps(profile, ensure_ascii=False)
    lines = _text("settings.txt").splitlines(keepends=True)
    path.touch(0o600, exist_ok=False)
    path.write_text(
        "".join(fill(line, profile=quoted, secret=secrets.token_urlsafe()) for line in lines), "utf-8"
    )


def _name_of(folder: Path) -> str:
    return re.sub(r"[^a-z0-9]+", "_", folder.resolve().name.lower()).lstrip("_0123456789")[:40] or "profile"


def _text(name: str) -> str:
    return (_STARTER / name).read_text("utf-8")
