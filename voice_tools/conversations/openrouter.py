"""What the models behind OpenRouter need of a request: room to think, a temperature, a prefix to cache."""

import json
import math
import re
from typing import Any

from griot.config.effort import Effort

# Older Claude models turn effort into a share of max_tokens (20%, 50%, 80%; at least 1,024).
# Each figure leaves at least 2,048 tokens for the answer.
MAX_TOKENS: dict[Effort, int] = {"none": 2048, "minimal": 4096, "low": 4096, "medium": 8192, "high": 16384}

# The "latest" aliases stand for Gemini 3 too.
_GEMINI_3 = re.compile(r"google/gemini-(3|.*latest)")


# A provider says nothing when a prefix is shorter than this. It just charges the full price.
_FEWEST_CACHED = {
    r"anthropic/claude-haiku-(4\.5|latest)": 4096,
    r"anthropic/claude-opus-4\.[5-8]": 4096,
    r"anthropic/claude-sonnet-4\.6": 2048,  # Anthropic's figure. OpenRouter says 1,024.
    r"anthropic/claude-sonnet-4(\.5)?(:|$)": 1024,
    r"google/gemini-2\.5-flash": 1024,
    r"google/gemini-": 4096,
    r"openai/": 1024,
}
_WORD_OR_SIGNS = re.compile(r"\w+|[^\w\s]+")
_BYTES_PER_TOKEN = 8


def takes_temperature(model: str, effort: Effort) -> bool:
    model = model.removeprefix("~")
    if model.startswith("anthropic/"):
        return effort == "none"  # Anthropic refuses any temperature but 1 while the model is thinking.
    # Google warns that below its default temperature, Gemini 3 may loop and is worse at mathematics.
    return not _GEMINI_3.match(model)


def takes_max_tokens(model: str) -> bool:
    """At zero retention. There OpenAI's models are Azure's, which are reported to know it by another name."""
    return not model.removeprefix("~").startswith("openai/")


def cache_minimum(model: str) -> int | None:
    """The fewest tokens that the model caches, or None if that is not known."""
    name = model.removeprefix("~")
    return next((tokens for pattern, tokens in _FEWEST_CACHED.items() if re.match(pattern, name)), None)


def estimate_prefix_tokens(stable_prompt: str, tools: list[dict[str, Any]]) -> int:
    """One token for each word or run of signs, and more for a long one. Real tokenizers tend to use more."""
    text = f"{json.dumps(tools, ensure_ascii=False) if tools else ''} {stable_prompt}"
    return sum(math.ceil(len(piece.encode()) / _BYTES_PER_TOKEN) for piece in _WORD_OR_SIGNS.findall(text))
