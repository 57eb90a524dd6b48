"""A text cell as its terms: what a model learns from, and what its ONNX graph is given.

Stored models depend on this, and so do the copies in docs/models.md and examples/run_onnx.py.
Another way to prepare text therefore needs another input type in the model's card.
"""

import re

from schemas.labels import spelling_key

MOST_CHARACTERS = 4096

# A run of characters outside these ranges is a word, combining marks included. Each one inside
# stands alone: punctuation, symbols, emoji, and the scripts without spaces (Thai, Lao, Tibetan,
# Burmese, Khmer, Chinese, Japanese). Ranges, unlike \w, mean the same in every language's regex.
_WORD = re.compile(
    r"[^ !-/:-@\[-`{-\xbf\u060c\u061f\u0964\u0e00-\u109f\u1780-\u17ff\u2010-\ua4cf"
    r"\U0001f000-\U0003ffff]+|[^ ]"
)


def terms(cell: str, characters: int) -> str:
    """Its words, pairs of words and runs of four characters, once each, with spaces between."""
    text = spelling_key(cell)[:characters]
    words = _WORD.findall(text)
    pairs = [f"{a}_{b}" for a, b in zip(["", *words], [*words, ""], strict=True)]
    joined = f" {text} ".replace(" ", "_")
    runs = [joined[start : start + 4] for start in range(len(joined) - 3)]
    return " ".join(dict.fromkeys(words + pairs + runs))
