"""Other ways to type a category: `1` for `true`, or `1234` for the code `01234`.

They are worked out once, in training, so that scoring and every export need only look them up.
"""

from collections.abc import Collection, Iterator

from fairshift.tables import TRUTH_PAIRS, category_key

# Longer digits are account numbers and the like, which no program shortens or pads.
_LONGEST_CODE = 15


def find_aliases(categories: Collection[str]) -> dict[str, str]:
    """The category for each other text, as `category_key` gives it, that fits one category and no more."""
    fits: dict[str, set[str]] = {}
    for alias, category in (*_truths(categories), *_paddings(categories)):
        fits.setdefault(alias, set()).add(category)
    return {alias: min(found) for alias, found in sorted(fits.items()) if len(found) == 1 and alias not in categories}


def _truths(categories: Collection[str]) -> Iterator[tuple[str, str]]:
    """Only for a word and its opposite, with at most an `unknown` beside them: the F of M and F is not false."""
    keys = {category_key(category): category for category in categories}
    for pair in TRUTH_PAIRS:
        others = keys.keys() - set(pair)
        if len(others) == len(categories) - 2 <= 1 and all(len(key) > 1 and not key.isdigit() for key in others):
            for spelled in TRUTH_PAIRS:
                yield from ((word, keys[own]) for word, own in zip(spelled, pair, strict=True) if word not in others)


def _paddings(categories: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each code with any number of leading zeros, up to one digit more than the longest code has: a spreadsheet may
    have taken the zero off every code of the training file."""
    codes = [text for text in categories if text.isascii() and text.isdigit() and len(text) <= _LONGEST_CODE]
    widest = max(map(len, codes), default=0) + 1
    for code in codes:
        bare = str(int(code))
        yield from ((bare.zfill(width), code) for width in range(len(bare), widest + 1))
