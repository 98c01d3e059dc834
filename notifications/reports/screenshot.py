"""A screenshot that an app sends with a report."""

import base64
import re
from typing import NamedTuple, Self

MAX_BYTES = 3 * 1024 * 1024
_FIRST_BYTES = {"png": rb"\x89PNG\r\n\x1a\n", "jpeg": rb"\xff\xd8\xff", "webp": rb"RIFF.{4}WEBP"}
_DATA_URL = re.compile(r"\s*data:[^,]{0,100},")


class Screenshot(NamedTuple):
    format: str
    content: bytes

    @classmethod
    def read(cls, given: object) -> Self:
        """From base64 in either alphabet, with or without line breaks, padding or a `data:` prefix.

        Raises ValueError, with the cause.
        """
        if not isinstance(given, str):
            raise ValueError("should be an image in base64")
        prefix = _DATA_URL.match(given)
        encoded = "".join(given[prefix.end() if prefix else 0 :].split()).rstrip("=")
        try:
            content = base64.b64decode(encoded + "=" * (-len(encoded) % 4), altchars="-_", validate=True)
        except ValueError:
            raise ValueError("is not base64") from None
        if len(content) > MAX_BYTES:
            raise ValueError("is over the limit of 3 MiB")
        for format, first_bytes in _FIRST_BYTES.items():
            if re.match(first_bytes, content, re.DOTALL):
                return cls(format, content)
        raise ValueError("is not a PNG, JPEG or WebP image")

    def to_stored(self) -> str:
        return base64.b64encode(self.content).decode()
